package stepconfig

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
)

// UndoVariable holds an env file's way back. No image reads it. It has the secrets that steps took out.
const UndoVariable = "KRAFTBRIDGE_UNDO"

const undoVersion = "1:"

// undo is that variable's value, which is stored as JSON in base64 so that every reader takes it literally.
type undo struct {
	// Marks are the comments that the steps would have left in a properties file.
	Marks []string `json:"marks"`
	Kept  []kept   `json:"kept,omitempty"`
}

// kept is a variable as it was before a step changed it.
type kept struct {
	Variable string `json:"variable"`
	// Key had Value then. Key is empty for a variable that the image needs in KRaft mode.
	Key    string        `json:"key,omitempty"`
	Value  string        `json:"value,omitempty"`
	Places []image.Place `json:"places,omitempty"` // none if it was not set
}

func readUndo(file *image.File) (u undo, err error) {
	text, has := file.Env()[UndoVariable]
	if !has {
		return u, nil
	}
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), undoVersion)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &u) != nil {
		return u, fmt.Errorf("%s: %s is damaged, or from a later migrator: take its line from a copy of the file, or use that migrator", file.Source, UndoVariable)
	}
	return u, nil
}

// write stores the marks of a step's result, and the variables that undoing them would bring back.
func (u undo) write(file *image.File, result *props.Document) error {
	u.Marks = nil
	for line := range strings.Lines(string(result.Bytes())) {
		if strings.HasPrefix(line, "#kraftbridge ") {
			u.Marks = append(u.Marks, strings.TrimSuffix(line, "\n"))
		}
	}
	if len(u.Marks) == 0 {
		file.Remove(UndoVariable)
		return nil
	}
	u.Kept = slices.DeleteFunc(u.Kept, func(k kept) bool {
		return k.Key != "" && !slices.ContainsFunc(u.Marks, func(mark string) bool { return strings.HasSuffix(mark, " removed: "+props.Format(k.Key, k.Value)) })
	})
	data, err := json.Marshal(u)
	if err != nil {
		return err
	}
	return file.Set(UndoVariable, undoVersion+base64.RawURLEncoding.EncodeToString(data))
}

// restore puts back, last first, the variables that are due, and returns the keys that they set.
func (u *undo) restore(file *image.File, due func(kept) bool) (keys []string, err error) {
	for _, k := range slices.Backward(u.Kept) {
		if !due(k) {
			continue
		}
		if keys = append(keys, k.Key); len(k.Places) == 0 {
			file.Remove(k.Variable)
		} else if err := file.Restore(k.Places); err != nil {
			return nil, err
		}
	}
	u.Kept = slices.DeleteFunc(u.Kept, due)
	return keys, nil
}
