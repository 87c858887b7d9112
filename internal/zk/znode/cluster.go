package znode

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/metadata"
)

// Controller is the data of ControllerPath.
type Controller struct {
	ID int32
	// KRaftEpoch is -1 for a broker that was elected through ZooKeeper.
	KRaftEpoch int32
}

// Forced is the node id and the epoch under which a forced rollback claims ZooKeeper. No leader of a log is later.
const Forced = math.MaxInt32

// DecodeController reads either version, and the bare id of the oldest brokers.
func DecodeController(data []byte) (Controller, error) {
	if id, ok := ParseID(string(data)); ok {
		return Controller{id, -1}, nil
	}
	var d decoder
	c, named := Controller{-1, -1}, false
	for key, v := range d.root(data) {
		switch string(key) {
		case "brokerid":
			c.ID, named = d.int32("brokerid", v), true
		case "kraftControllerEpoch":
			c.KRaftEpoch = d.int32("kraftControllerEpoch", v)
		}
	}
	d.require("brokerid", named)
	return c, d.err
}

// Encode gives the znode's data.
func (c Controller) Encode(now time.Time) []byte {
	return fmt.Appendf(nil, `{"version":2,"brokerid":%d,"timestamp":"%d","kraftControllerEpoch":%d}`, c.ID, now.UnixMilli(), c.KRaftEpoch)
}

// DecodeControllerEpoch reads the data of ControllerEpochPath. No data is epoch 0.
func DecodeControllerEpoch(data []byte) (int32, error) {
	if len(data) == 0 {
		return 0, nil
	}
	var d decoder
	epoch := d.int32("its data", bytes.TrimSpace(data))
	return epoch, d.err
}

// Migration is the data of MigrationPath: who wrote back the log, and how far.
type Migration struct {
	Controller Controller
	Offset     int64
	Epoch      int32
}

// DecodeMigration reads the znode. No data says that nothing has been written.
func DecodeMigration(data []byte) (Migration, error) {
	m := Migration{Controller{-1, -1}, -1, -1}
	if len(data) == 0 {
		return m, nil
	}
	var d decoder
	for key, v := range d.root(data) {
		switch key := string(key); key {
		case "kraft_controller_id":
			m.Controller.ID = d.int32(key, v)
		case "kraft_controller_epoch":
			m.Controller.KRaftEpoch = d.int32(key, v)
		case "kraft_metadata_offset":
			m.Offset = d.int64(key, v)
		case "kraft_metadata_epoch":
			m.Epoch = d.int32(key, v)
		}
	}
	return m, d.err
}

// Encode gives the znode's data.
func (m Migration) Encode() []byte {
	return fmt.Appendf(nil, `{"version":0,"kraft_controller_id":%d,"kraft_controller_epoch":%d,"kraft_metadata_offset":%d,"kraft_metadata_epoch":%d}`,
		m.Controller.ID, m.Controller.KRaftEpoch, m.Offset, m.Epoch)
}

const producerIDBlock = 1000

// DecodeProducerIDs returns the lowest producer id that the znode has not given away.
func DecodeProducerIDs(data []byte) (next int64, err error) {
	if len(data) == 0 {
		return 0, nil
	}
	var d decoder
	end := int64(-1)
	for key, v := range d.root(data) {
		if string(key) == "block_end" {
			end = d.int64("block_end", value(d.text("block_end", v)))
		}
	}
	d.require("a block_end that leaves ids to give", 0 <= end && end < math.MaxInt64)
	return end + 1, d.err
}

// EncodeProducerIDs gives away every producer id below next.
func EncodeProducerIDs(next int64) []byte {
	return fmt.Appendf(nil, `{"version":1,"broker":-1,"block_start":"%d","block_end":"%d"}`, max(next-producerIDBlock, 0), next-1)
}

// securityProtocols is indexed by Kafka's numbers.
var securityProtocols = []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

// DecodeBroker reads any version of a broker's registration.
func DecodeBroker(data []byte) (endpoints []metadata.Endpoint, rack string, err error) {
	var (
		d          decoder
		urls       []string
		host, port string
		protocols  = map[string]string{}
	)
	for key, v := range d.root(data) {
		switch key := string(key); {
		case v.null():
		case key == "host":
			host = d.text(key, v)
		case key == "port":
			port = string(v)
		case key == "rack":
			rack = d.text(key, v)
		case key == "endpoints":
			for item := range d.items(key, v) {
				urls = append(urls, d.text("an endpoint", item))
			}
		case key == "listener_security_protocol_map":
			for name, protocol := range d.members(key, v) {
				protocols[strings.ToUpper(string(name))] = d.text("a security protocol", protocol)
			}
		}
	}
	if urls == nil {
		d.require("endpoints", host != "")
		urls = []string{"PLAINTEXT://" + host + ":" + port}
	}
	for _, url := range urls {
		endpoints = append(endpoints, d.endpoint(url, protocols))
	}
	return endpoints, rack, d.err
}

func (d *decoder) endpoint(url string, protocols map[string]string) metadata.Endpoint {
	name, address, _ := strings.Cut(url, "://")
	name = strings.ToUpper(name)
	colon := strings.LastIndexByte(address, ':')
	port, err := strconv.ParseUint(address[colon+1:], 10, 16)
	protocol := slices.Index(securityProtocols, strings.ToUpper(cmp.Or(protocols[name], name)))
	if colon < 0 || err != nil || protocol < 0 {
		d.failf("endpoint %.100q is not NAME://HOST:PORT with a known security protocol", url)
		return metadata.Endpoint{}
	}
	return metadata.Endpoint{Name: name, Host: strings.Trim(address[:colon], "[]"), Port: uint16(port), SecurityProtocol: int16(protocol)}
}
