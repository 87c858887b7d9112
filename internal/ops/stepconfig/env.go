package stepconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// EnvFile is a broker's env file. The steps work on its Document, and [EnvFile.Apply] carries their result back.
type EnvFile struct {
	File     *image.File
	Image    image.Convention
	Document *props.Document
	undo     undo
}

// ReadEnvFile reads one. An empty convention or syntax is told from the file.
func ReadEnvFile(path string, convention image.Convention, syntax image.Syntax) (*EnvFile, error) {
	data, err := props.ReadBounded(path)
	if err != nil {
		return nil, err
	}
	file, err := image.ParseFile(path, data, syntax)
	if err != nil {
		return nil, err
	}
	return newEnvFile(file, convention)
}

func newEnvFile(file *image.File, convention image.Convention) (_ *EnvFile, err error) {
	f := &EnvFile{File: file, Image: cmp.Or(convention, image.Detect(file.Env()))}
	if f.undo, err = readUndo(file); err != nil {
		return nil, err
	}
	// The marks come first, so that what the operator has set since wins over what they bring back.
	if f.Document, err = props.Parse(file.Source+" (as properties)", []byte(strings.Join(f.undo.Marks, "\n"))); err != nil {
		return nil, err
	}
	settings := f.Image.Effective(file.Env())
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		f.Document.Set(key, settings[key])
	}
	return f, nil
}

// InKRaftMode reports whether the broker starts in that mode.
func (f *EnvFile) InKRaftMode() bool { return inKRaftMode(f.Document.Unresolved()) }

// passedOn are the keys whose values a broker's steps only keep or remove, so that Compose may fill them in.
var passedOn = []string{"zookeeper.connect", "advertised.listeners", "listeners", "broker.rack"}

// Check refuses a file on which a step would decide blindly.
func (f *EnvFile) Check(step Step, b Broker) error {
	p := f.Document.Unresolved()
	var problems []error
	for _, key := range p.Keys() {
		if value := p.String(key, ""); !slices.Contains(passedOn, key) && !props.IsSecret(key) && len(release.Broker.History(key)) > 0 {
			problems = append(problems, f.File.Known(f.variable(key), value))
		}
	}
	if step.Back && f.InKRaftMode() && len(f.undo.Marks) == 0 {
		problems = append(problems, fmt.Errorf("%s: %s, which holds the ZooKeeper-mode settings, is gone: run this step on a copy of the file from before KRaft mode", f.File.Source, UndoVariable))
	}
	// The log directories are the container's, so one of that name here may be another broker's.
	if id, key, err := config.BrokerID(p); err == nil && id < 0 && b.ID < 0 && step.Quorum != nil {
		problems = append(problems, fmt.Errorf("%s: %s is not set: give --broker-id", f.File.Source, f.variable(key)))
	}
	return errors.Join(problems...)
}

func (f *EnvFile) variable(key string) string {
	if spellings := f.Image.Spellings(f.File.Env(), key); len(spellings) > 0 {
		return spellings[len(spellings)-1]
	}
	variable, _ := f.Image.Variable(key)
	return cmp.Or(variable, key)
}

// ForController returns the settings from which [Controller] works. Passwords that the image reads from files stay
// there, behind a config provider.
func (f *EnvFile) ForController() (*props.Document, error) {
	const provider = "imagesecrets"
	document := f.Document.Clone()
	p := document.Unresolved()
	var problems []error
	for _, key := range p.Keys() {
		if !slices.Contains(passedOn[1:], key) && (len(release.Broker.History(key)) > 0 || strings.HasPrefix(key, "listener.")) {
			problems = append(problems, f.File.Known(f.variable(key), p.String(key, "")))
		}
	}
	files := f.Image.PasswordFiles(f.File.Env())
	for _, key := range slices.Sorted(maps.Keys(files)) {
		document.Set(key, "${"+provider+":"+image.SecretsDir+":"+files[key]+"}")
		problems = append(problems, f.File.Known(key, files[key]))
	}
	if len(files) > 0 {
		document.Set("config.providers", strings.Join(append(p.List("config.providers"), provider), ","))
		document.Set("config.providers."+provider+".class", "org.apache.kafka.common.config.provider.DirectoryConfigProvider")
	}
	return document, errors.Join(problems...)
}

// Apply returns the file after a step on its Document. clusterID is needed if that ends in KRaft mode.
func (f *EnvFile) Apply(r *Result, clusterID string) (*EnvFile, error) {
	file, u := f.File.Clone(), undo{Kept: slices.Clone(f.undo.Kept)}
	before, after := f.Document.Unresolved(), r.File.Unresolved()
	change := props.Compare(before, after)
	// What returns to an earlier value returns as it was written.
	restored, err := u.restore(file, func(k kept) bool {
		if k.Key == "" {
			return !inKRaftMode(after)
		}
		return !props.Same(before, after, k.Key) && after.Has(k.Key) && after.String(k.Key, "") == k.Value
	})
	if err != nil {
		return nil, err
	}
	change = slices.DeleteFunc(change, func(e props.Edit) bool { return slices.Contains(restored, e.Key) })
	edit, err := f.Image.Edit(file.Env(), change, clusterID)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Source, err)
	}
	for _, variable := range slices.Sorted(maps.Keys(edit)) {
		key, isSetting := f.Image.Key(variable)
		if places := file.Places(variable); isSetting && len(places) > 0 || !isSetting && inKRaftMode(after) {
			u.Kept = append(u.Kept, kept{variable, key, before.String(key, ""), places})
		}
		if edit[variable] == nil {
			file.Remove(variable)
		} else if err := file.Set(variable, *edit[variable]); err != nil {
			return nil, err
		}
	}
	if len(change)+len(restored)+len(edit) > 0 {
		if err := u.write(file, r.File); err != nil {
			return nil, err
		}
	}
	return newEnvFile(file, f.Image)
}

// Diff returns the variables that differ from before, with secrets masked.
func (f *EnvFile) Diff(before *EnvFile) Diff {
	change := props.Compare(props.FromMap("", before.File.Env()), props.FromMap("", f.File.Env()))
	return masked(change, func(variable, value string) bool { return variable == UndoVariable || f.secret(variable, value) })
}

func (f *EnvFile) secret(variable, value string) bool {
	if key, ok := f.Image.Key(variable); ok {
		return MaybeSecret(key, value)
	}
	return !strings.HasSuffix(variable, "CLUSTER_ID") && !strings.HasSuffix(variable, "_ID_COMMAND")
}

// AccessFor is [AccessFor] for an env file. Whoever starts the container reads it, so Kafka's user plays no part.
func (f *EnvFile) AccessFor(path string) (statefile.Access, error) {
	access, err := statefile.AccessOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		return statefile.Private(), nil
	} else if err != nil || !access.Public() {
		return access, err
	}
	old, err := ReadEnvFile(path, f.Image, f.File.Syntax)
	if err != nil {
		return access, fmt.Errorf("--write replaces only an env file: %w", err)
	}
	gained, had := newSecrets(old.Document, f.Document), old.File.Env()
	for variable, value := range f.File.Env() {
		if _, isSetting := f.Image.Key(variable); !isSetting && variable != UndoVariable && value != had[variable] && f.secret(variable, value) {
			gained = append(gained, variable)
		}
	}
	if slices.Sort(gained); len(gained) > 0 {
		return access, fmt.Errorf("everyone can read %s, and it would gain a secret (%s): run chmod o-rwx on it, and repeat this", path, strings.Join(gained, ", "))
	}
	return access, nil
}
