package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANodeThatWasToldToStopDoesNotBecomeStockKafka(t *testing.T) {
	dir := t.TempDir()
	config, stock := filepath.Join(dir, "controller.properties"), filepath.Join(dir, "start-kafka")
	putFile(t, config, `process.roles=controller
node.id=3000
controller.quorum.voters=3000@127.0.0.1:9093
controller.listener.names=CONTROLLER
listeners=CONTROLLER://127.0.0.1:9093
zookeeper.metadata.migration.enable=true
zookeeper.connect=`+untouched(t)+"\nlog.dirs="+dir)
	putFile(t, filepath.Join(dir, "meta.properties"), "")
	putFile(t, filepath.Join(dir, "kraftbridge-stock.properties"), "")
	// The kernel refuses this program, so that an attempt shows and does not replace the test's process.
	require.NoError(t, os.WriteFile(stock, []byte("no program"), 0o755))
	args := []string{"serve", "--config", config, "--", stock}

	var out strings.Builder
	assert.Equal(t, exitFailed, Run(t.Context(), args, nil, &out, &out))
	assert.Contains(t, out.String(), syscall.ENOEXEC.Error())

	stopped, stop := context.WithCancel(t.Context())
	stop()
	out.Reset()
	assert.Equal(t, exitOK, Run(stopped, args, nil, &out, &out), out.String())
	assert.Contains(t, out.String(), "has been handed over")
}
