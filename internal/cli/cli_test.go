package cli

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAResultThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var stderr strings.Builder
		assert.Equal(t, exitFailed, Run(t.Context(), []string{"version", "--output", format}, nil, fullDisk{}, &stderr), format)
		assert.Contains(t, stderr.String(), syscall.ENOSPC.Error(), format)
	}
}
