// Package shell runs the operator's own programs, such as ssh and kubectl. No shell reads their arguments.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"kraftbridge/internal/ops/plan"
)

// quotedBytes is how much of a failed program's complaint is quoted.
const quotedBytes = 2048

// Shell shows each change before it makes it.
type Shell struct {
	// DryRun shows the changes, and makes none.
	DryRun bool
	Say    func(line string)
}

// Read runs a program that changes nothing, and returns what it printed. stdin may be nil.
func Read(ctx context.Context, stdin io.Reader, argv ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// The delay is for an ssh master that keeps the pipes, and for a stdin that is held open.
	command.Stdin, command.Stderr, command.WaitDelay = stdin, &stderr, time.Second
	out, err := command.Output()
	if err == nil || command.ProcessState != nil && command.ProcessState.Success() {
		return out, nil
	}
	complaint := strings.TrimSpace(stderr.String())
	return out, fmt.Errorf("%s: %s (%w)", argv[0], strings.ToValidUTF8(complaint[max(0, len(complaint)-quotedBytes):], "?"), err)
}

// Do runs a program that changes something.
func (s Shell) Do(ctx context.Context, argv ...string) error {
	return s.DoAs(ctx, Line(argv...), nil, argv...)
}

// DoAs is Do, and shows what in place of the command. Secrets go on stdin, which is not shown.
func (s Shell) DoAs(ctx context.Context, what string, stdin []byte, argv ...string) error {
	return s.Change(what, func() error {
		_, err := Read(ctx, bytes.NewReader(stdin), argv...)
		return err
	})
}

// Change does something that what describes.
func (s Shell) Change(what string, do func() error) error {
	if s.Say(what); s.DryRun {
		return nil
	}
	return do()
}

// Line gives a command as one would type it.
func Line(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = plan.Quote(word)
	}
	return strings.Join(words, " ")
}
