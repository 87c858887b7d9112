package drain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
)

const (
	leaderRate       = "leader.replication.throttled.rate"
	followerRate     = "follower.replication.throttled.rate"
	leaderReplicas   = "leader.replication.throttled.replicas"
	followerReplicas = "follower.replication.throttled.replicas"
)

var (
	rateKeys = []string{followerRate, leaderRate}
	listKeys = []string{followerReplicas, leaderReplicas}
)

// Setting is one config of one resource.
type Setting struct {
	admin.Resource
	Key string
}

// Throttles holds the throttle configs that are set on resources themselves, as they were written.
type Throttles map[Setting]string

// Edit changes one Setting.
type Edit struct {
	Setting
	Op    kmsg.IncrementalAlterConfigOp
	Value string
}

// mark writes a number with a leading zero. Kafka reads it as the same number and
// no tool writes it so, which lets any later run tell a drain's throttles from others.
func mark(n int64) string { return "0" + strconv.FormatInt(n, 10) }

// marked reads what mark wrote.
func marked(text string) (n int64, ok bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && text == mark(n)
}

func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// ownRate is the lowest rate that a drain has set, or 0.
func (t Throttles) ownRate() (lowest int64) {
	for setting, value := range t {
		if rate, own := marked(value); own && slices.Contains(rateKeys, setting.Key) && (lowest == 0 || rate < lowest) {
			lowest = rate
		}
	}
	return lowest
}

// setRates leaves a rate that someone else has set, and describes it in kept.
func (t Throttles) setRates(brokers []admin.Resource, rate int64) (edits []Edit, kept []string) {
	for _, broker := range brokers {
		for _, key := range rateKeys {
			value, set := t[Setting{broker, key}]
			if _, own := marked(value); set && !own {
				kept = append(kept, fmt.Sprintf("%s keeps its own %s of %s", broker, key, value))
			} else {
				edits = append(edits, Edit{Setting{broker, key}, kmsg.IncrementalAlterConfigOpSet, mark(rate)})
			}
		}
	}
	return edits, kept
}

func (t Throttles) removeRates(brokers []admin.Resource) (edits []Edit) {
	for _, broker := range brokers {
		for _, key := range rateKeys {
			if _, own := marked(t[Setting{broker, key}]); own {
				edits = append(edits, Edit{Setting: Setting{broker, key}, Op: kmsg.IncrementalAlterConfigOpDelete})
			}
		}
	}
	return edits
}

// addReplicas throttles every replica that may send a move's data, and the ones that receive it.
func (t Throttles) addReplicas(moves []Move) (edits []Edit) {
	added := map[Setting][]string{}
	for _, m := range moves {
		for key, brokers := range map[string][]int32{leaderReplicas: m.From, followerReplicas: without(m.To, m.From...)} {
			setting := Setting{admin.TopicResource(m.Topic), key}
			for _, id := range brokers {
				added[setting] = append(added[setting], fmt.Sprintf("%s:%d", mark(int64(m.Partition)), id))
			}
		}
	}
	byName := func(a, b Setting) int { return strings.Compare(a.Name+" "+a.Key, b.Name+" "+b.Key) }
	for _, setting := range slices.SortedFunc(maps.Keys(added), byName) {
		if strings.TrimSpace(t[setting]) != "*" {
			edits = append(edits, Edit{setting, kmsg.IncrementalAlterConfigOpAppend, strings.Join(added[setting], ",")})
		}
	}
	return edits
}

// removeReplicas removes the marked entries of partitions that no longer move, and reports whether others stay.
func (t Throttles) removeReplicas(topics []admin.Resource, c *Cluster, broker int32) (edits []Edit, inUse bool) {
	busy := map[string]bool{}
	for _, p := range c.Partitions {
		busy[p.Topic] = busy[p.Topic] || slices.Contains(p.Removing, broker)
	}
	for _, topic := range topics {
		for _, key := range listKeys {
			setting := Setting{topic, key}
			var spent []string
			for _, entry := range entries(t[setting]) {
				number, _, _ := strings.Cut(entry, ":")
				index, own := marked(number)
				if p, _ := c.partition(ID{topic.Name, int32(index)}); own && p.moving() {
					inUse = true
				} else if own {
					spent = append(spent, entry)
				}
			}
			switch {
			case len(spent) == 0:
			case len(spent) == len(entries(t[setting])) && !busy[topic.Name]: // else it may have newer entries than a broker showed
				edits = append(edits, Edit{Setting: setting, Op: kmsg.IncrementalAlterConfigOpDelete})
			default:
				edits = append(edits, Edit{setting, kmsg.IncrementalAlterConfigOpSubtract, strings.Join(spent, ",")})
			}
		}
	}
	return edits, inUse
}
