package statefile

import (
	"encoding/json"
	"fmt"
	"os"
)

// Version is that of every stored format. A file has it in its field "version".
const Version = 1

// Save is [Write] for a value's JSON.
func Save[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'))
}

// Load reads what Save wrote, unless it is above limit bytes. Its error names the file.
func Load[T any](path string, limit int64) (*T, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	value, err := Decode[T](data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// Read refuses what is not a regular file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, limit>>20)
	}
	return os.ReadFile(path)
}

// Decode looks at the version first, since a later one may have any other fields.
func Decode[T any](data []byte) (*T, error) {
	var header struct{ Version int }
	var value T
	_ = json.Unmarshal(data, &header) // what fails here fails below
	switch err := json.Unmarshal(data, &value); {
	case header.Version > Version:
		return nil, fmt.Errorf("it has version %d, and this migrator reads %d: use one release on every host", header.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("it is damaged (%w): copy it again, or repeat the step that made it", err)
	case header.Version != Version:
		return nil, fmt.Errorf("it has no version, so migrator did not write it: move it away")
	}
	return &value, nil
}
