// Package clean finds and removes the copies of secrets that a finished migration leaves on its hosts.
package clean

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/cutover"
)

// Item is what is left at one path.
type Item struct {
	Path string `json:"path"`
	// Files are deleted. Keys, and Marks lines of comment, are taken out of the properties or env file at Path.
	Files []string `json:"files,omitempty"`
	Keys  []string `json:"keys,omitempty"`
	Marks int      `json:"marks,omitempty"`
	// Refused says why it is still needed.
	Refused string `json:"refused,omitempty"`

	edited []byte
	// ofBroker marks a broker's file. unseenDir is the directory that a node's file names, if it is not here.
	ofBroker  bool
	unseenDir string
}

// Empty reports whether nothing is left.
func (i *Item) Empty() bool { return len(i.Files)+len(i.Keys)+i.Marks == 0 }

// Remove carries the item out, unless it is refused.
func (i *Item) Remove() error {
	if i.Refused != "" {
		return fmt.Errorf("%s: %s", i.Path, i.Refused)
	}
	for _, file := range i.Files {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	if len(i.Keys)+i.Marks == 0 {
		return nil
	}
	access, err := statefile.AccessOf(i.Path)
	if err != nil {
		return err
	}
	return access.Write(i.Path, i.edited)
}

// Finished says why there may still be a way back for the server whose settings are p, or gives nil.
// broker is its id, or -1 for a controller. clusterID may be empty.
type Finished func(ctx context.Context, p *props.Props, clusterID string, broker int32) error

// Find looks at nodes' directories, cutovers' work directories and properties files. It changes nothing.
func Find(ctx context.Context, paths []string, finished Finished) (items []*Item, err error) {
	for _, path := range paths {
		found, err := at(ctx, path, finished)
		if err != nil {
			return nil, err
		}
		items = append(items, found...)
	}
	// A node needs the secrets in its file, and its directory may only be out of sight.
	onBroker := slices.ContainsFunc(items, func(item *Item) bool { return item.ofBroker })
	for _, item := range items {
		if dir := item.unseenDir; dir != "" && (!onBroker || !filepath.IsAbs(dir)) {
			item.Refused = fmt.Sprintf("its directory %s is not here. If a node starts from this file, run this where and as that node runs. "+
				"If it is a copy, delete it, or name the broker's file in the same command (which needs an absolute directory)", dir)
		}
	}
	return items, nil
}

func at(ctx context.Context, path string, finished Finished) ([]*Item, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return inFile(ctx, path, finished)
	}
	files, unfinished, err := cutover.Spent(path)
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		item := &Item{Path: path, Files: files}
		item.refuse(unfinished)
		return []*Item{item}, nil
	}
	item, err := inNode(ctx, path, finished)
	return []*Item{item}, err
}

func (i *Item) refuse(why error) {
	if why != nil && i.Refused == "" {
		i.Refused = strings.ReplaceAll(why.Error(), "\n", "; ")
	}
}

var errNotHandedOver = errors.New("this node has not been handed over, and needs its files: if the others have, start `migrator serve` here, which joins them")
