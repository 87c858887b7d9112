package stepconfig

import (
	"errors"
	"math"
	"path/filepath"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

const maxID = math.MaxInt32

// id finds the broker's id, and makes sure that no voter has it.
func (b Broker) id(p *props.Props) (int32, error) {
	id, key, err := config.BrokerID(p)
	switch {
	case p.Unknown(key):
		if id, err = generatedID(p, b.ID); errors.Is(err, errNoID) {
			return 0, p.Errorf(key, "its config provider has no value here: run this where the broker runs, with its environment, or give --broker-id")
		} else if err != nil {
			return 0, err
		}
	case err != nil:
		return 0, err
	case id >= 0 && b.ID >= 0 && id != b.ID:
		return 0, p.Errorf(key, "is %d, but --broker-id says %d: a broker keeps its id, so leave the flag out", id, b.ID)
	case id < 0:
		if id, err = generatedID(p, b.ID); err != nil {
			return 0, err
		}
	}
	if config.VoterAddress(b.Controller.Voters, id) != "" {
		return 0, p.Errorf(key, "%d is also a voter's id in %s: give the voters ids that no broker has", id, b.Controller.Path)
	}
	return id, nil
}

// generatedID reads the id that ZooKeeper gave the broker at its first start. It
// falls back on given, unless that is -1.
func generatedID(p *props.Props, given int32) (int32, error) {
	for _, dir := range config.LogDirs(p) {
		meta, err := props.Load(filepath.Join(dir, logdirs.MetaFile))
		if err != nil {
			continue // another directory may have it
		}
		switch id, err := meta.Int("broker.id", -1, 0, maxID); {
		case id >= 0 && given >= 0 && int32(id) != given:
			return 0, meta.Errorf("broker.id", "is %d, but --broker-id says %d: correct the flag, or run this on the other broker's host", id, given)
		case id >= 0 || err != nil:
			return int32(id), err
		}
	}
	if given >= 0 {
		return given, nil
	}
	return 0, p.Errorf("broker.id", "%w", errNoID)
}

var errNoID = errors.New("the id is generated, and no log directory here has a readable meta.properties with it: " +
	"run this on the broker's host, or give --broker-id")
