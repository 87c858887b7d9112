package config

import (
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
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
		if config.ZooKeeperOnly(key) || strings.HasPrefix(key, "bridge.") {
			stock.Remove(key)
		}
	}
	p := document.Settings()
	KeepSession(stock, p)
	fit(stock, p)
	if config.ZooKeeperAuthorizer(p.String(config.Authorizer, "")) {
		stock.Set(config.Authorizer, config.StandardAuthorizer)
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

// fit rewrites the values that the bridge takes and the target's controller would not, such as a list with an empty item.
func fit(stock *props.Document, node *props.Props) {
	to, err := release.ParseTarget(node.String(TargetKey, ""))
	if err != nil {
		to = release.DefaultTarget
	}
	written := stock.Unresolved()
	for _, key := range written.Keys() {
		if value, keep := config.Fit(key, written.String(key, ""), to); keep {
			stock.Set(key, value)
		} else {
			stock.Remove(key)
		}
	}
}

// KeepSession gives a controller's file the session timeout that the settings of a broker or a node imply, unless it
// has one. Stock Kafka's default is half of ZooKeeper mode's.
func KeepSession(file *props.Document, from *props.Props) {
	if file.Unresolved().Has(config.SessionKey) {
		return
	}
	millis, _ := config.SessionTimeout(from) // a value that is not valid is reported where it is read
	value := strconv.FormatInt(millis, 10)
	if written := from.String(config.ZooKeeperSessionKey, ""); props.HasReference(written) {
		value = written
	}
	file.Set(config.SessionKey, value)
}
