package nodeconfig

import (
	"strings"

	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
)

// StockProperties returns the file for the stock controller that replaces this node.
func (c *Config) StockProperties() []byte { return c.StockDocument().Bytes() }

// StockDocument returns the stock controller's file, to be edited.
func (c *Config) StockDocument() *props.Document { return Stock(c.document) }

// Stock returns a node's file less the ZooKeeper, migration and bridge keys.
// Comments and provider references stay as they are.
func Stock(document *props.Document) *props.Document {
	stock := document.Clone()
	for _, key := range stock.Keys() {
		if serverconfig.ZooKeeperOnly(key) || strings.HasPrefix(key, "bridge.") {
			stock.Remove(key)
		}
	}
	if p, _ := document.ResolveSome(); serverconfig.ZooKeeperAuthorizer(p.String(serverconfig.Authorizer, "")) {
		stock.Set(serverconfig.Authorizer, serverconfig.StandardAuthorizer)
	}
	// Stock wants every log directory formatted, but a controller uses only the one that the handover writes.
	written := document.Unresolved()
	if dir := written.String("metadata.log.dir", ""); dir != "" {
		stock.Set("log.dirs", dir)
	} else if dirs := written.List("log.dirs"); len(dirs) > 1 {
		stock.Set("log.dirs", dirs[0])
	}
	return stock
}
