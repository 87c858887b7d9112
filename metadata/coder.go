package metadata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
)

// maxStringBytes is the longest string that Kafka reads or writes.
const maxStringBytes = math.MaxInt16

// nullLength is the length of a null string or list.
const nullLength = -1

var (
	errShort = errors.New("the record ends too soon")
	errNull  = errors.New("a field that must have a value is null")
)

// coder moves fields between a record and Kafka's flexible encoding, in either
// direction. When writing it never stores through the pointers that it is
// given, since records are shared. After a failure it reads only zeros.
type coder struct {
	reading bool
	version int16
	buf     []byte // what is left to read, or what has been written
	err     error
	tags    tagSection
	// spare is memory for the lists of brokers that are read.
	spare []int32
}

// coders spares an allocation for each record, as large as the record itself.
var coders = sync.Pool{New: func() any { return new(coder) }}

func takeCoder() *coder { return coders.Get().(*coder) }

func (c *coder) release() {
	*c = coder{}
	coders.Put(c)
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	if c.reading {
		c.buf = nil
	}
}

// since reports whether a field that came with version first is on the wire.
func (c *coder) since(first int16, name string, set bool) bool {
	if c.version < first && set {
		c.fail(fmt.Errorf("%s needs version %d", name, first))
	}
	return c.version >= first
}

// take consumes n bytes, or fails and returns none.
func (c *coder) take(n int) []byte {
	if n > len(c.buf) {
		c.fail(errShort)
		return nil
	}
	taken := c.buf[:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *coder) readUvarint() int {
	value, n := binary.Uvarint(c.buf)
	if n <= 0 || value > math.MaxInt32 {
		c.fail(errShort)
		return 0
	}
	c.buf = c.buf[n:]
	return int(value)
}

// length writes n, or reads a length that the remaining bytes could hold.
func (c *coder) length(n int) int {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(n+1))
		return n
	}
	if n = c.readUvarint() - 1; n > len(c.buf) {
		c.fail(errShort)
		return 0
	}
	return n
}

func integer[T ~int8 | ~int16 | ~uint16 | ~int64](c *coder, v *T, size int) {
	if !c.reading {
		var raw [8]byte
		binary.BigEndian.PutUint64(raw[:], uint64(*v))
		c.buf = append(c.buf, raw[len(raw)-size:]...)
		return
	}
	var bits uint64
	for _, b := range c.take(size) {
		bits = bits<<8 | uint64(b)
	}
	*v = T(bits)
}

func (c *coder) int8(v *int8)     { integer(c, v, 1) }
func (c *coder) int16(v *int16)   { integer(c, v, 2) }
func (c *coder) uint16(v *uint16) { integer(c, v, 2) }
func (c *coder) int64(v *int64)   { integer(c, v, 8) }

func (c *coder) int32(v *int32) {
	if !c.reading {
		c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(*v))
	} else if raw := c.take(4); raw != nil {
		*v = int32(binary.BigEndian.Uint32(raw))
	} else {
		*v = 0
	}
}

func (c *coder) bool(v *bool) {
	var bit int8
	if *v {
		bit = 1
	}
	if c.int8(&bit); c.reading {
		*v = bit != 0
	}
}

func (c *coder) float64(v *float64) {
	bits := int64(math.Float64bits(*v))
	if c.int64(&bits); c.reading {
		*v = math.Float64frombits(uint64(bits))
	}
}

func (c *coder) uuid(v *UUID) {
	if c.reading {
		copy(v[:], c.take(len(v)))
	} else {
		c.buf = append(c.buf, v[:]...)
	}
}

func (c *coder) string(v *string) { c.text(v, c.length(len(*v))) }

func (c *coder) nullableString(v **string) {
	n := nullLength
	if *v != nil {
		n = len(**v)
	}
	if n = c.length(n); n == nullLength {
		return
	}
	if c.reading {
		*v = new(string)
	}
	c.text(*v, n)
}

func (c *coder) text(v *string, n int) {
	switch {
	case n == nullLength:
		c.fail(errNull)
	case n > maxStringBytes:
		c.fail(fmt.Errorf("a string of %d bytes is above Kafka's limit of %d", n, maxStringBytes))
	case c.reading:
		*v = string(c.take(n))
	default:
		c.buf = append(c.buf, *v...)
	}
}

func (c *coder) bytes(v *[]byte) {
	switch n := c.length(len(*v)); {
	case n == nullLength:
		c.fail(errNull)
	case c.reading:
		*v = orNil(bytes.Clone(c.take(n)))
	default:
		c.buf = append(c.buf, *v...)
	}
}

// list codes a list in which nil and empty are the same.
func list[T any](c *coder, v *[]T, item func(*coder, *T)) {
	if n := c.length(len(*v)); n == nullLength {
		c.fail(errNull)
	} else if n > 0 {
		items(c, v, n, item)
	}
}

// taggedDirectories codes a tagged list that came with version first. A nil one is left out rather than written as null.
func (c *coder) taggedDirectories(first int16, name string, tag int, v *[]UUID) {
	if c.tagSince(first, name, tag, *v != nil) {
		if n := c.length(len(*v)); n != nullLength {
			items(c, v, n, (*coder).uuid)
		}
	}
}

func items[T any](c *coder, v *[]T, n int, item func(*coder, *T)) {
	if c.reading {
		*v = make([]T, n)
	}
	for i := 0; i < n && c.err == nil; i++ {
		item(c, &(*v)[i])
	}
}

// brokers is list for broker ids, which are most of a log.
func (c *coder) brokers(v *[]int32) {
	if n := c.length(len(*v)); n == nullLength {
		c.fail(errNull)
	} else if n > 0 {
		c.brokerItems(v, n)
	}
}

// taggedBrokers is taggedDirectories for broker ids.
func (c *coder) taggedBrokers(first int16, name string, tag int, v *[]int32) {
	if c.tagSince(first, name, tag, *v != nil) {
		if n := c.length(len(*v)); n != nullLength {
			c.brokerItems(v, n)
		}
	}
}

func (c *coder) brokerItems(v *[]int32, n int) {
	switch {
	case !c.reading:
	case 0 < n && n <= len(c.spare):
		*v, c.spare = c.spare[:n:n], c.spare[n:]
	default:
		*v = make([]int32, n)
	}
	for i := range *v {
		c.int32(&(*v)[i])
	}
}

// tagSection tracks the tagged fields that end the struct being coded. They
// must be asked for in rising order, and hold no struct themselves.
type tagSection struct {
	open    bool
	inField bool
	// Writing: where the count and the current field start in buf.
	countAt, fieldAt int
	// Reading: the fields to come, the lowest tag still allowed, and the bytes after the current field.
	left, lowest int
	rest         []byte
}

// tag reports whether a tagged field is on the wire; if so the caller codes it next.
func (c *coder) tag(number int, set bool) bool {
	c.nextField()
	if c.reading {
		return c.seekTag(number)
	}
	if set {
		c.buf[c.tags.countAt]++
		c.buf = append(c.buf, byte(number))
		c.tags.inField, c.tags.fieldAt = true, len(c.buf)
	}
	return set
}

// tagSince is tag for a field that came with version first.
func (c *coder) tagSince(first int16, name string, number int, set bool) bool {
	present := c.tag(number, set)
	return c.since(first, name, present) && present
}

// seekTag passes over the fields below number and enters that field if it is next.
func (c *coder) seekTag(number int) bool {
	for c.tags.left > 0 && c.err == nil {
		unread := c.buf
		found := c.readUvarint()
		if found > number {
			c.buf = unread
			return false
		}
		field := c.take(c.readUvarint())
		if found < c.tags.lowest {
			c.fail(errors.New("tagged fields are out of order"))
		}
		c.tags.left, c.tags.lowest = c.tags.left-1, found+1
		if found == number && c.err == nil {
			c.tags.inField, c.tags.rest, c.buf = true, c.buf, field
			return true
		}
	}
	return false
}

// nextField opens the section, or ends the field that is being coded.
func (c *coder) nextField() {
	switch t := &c.tags; {
	case !t.open && c.reading:
		*t = tagSection{open: true, left: c.readUvarint()}
	case !t.open:
		*t = tagSection{open: true, countAt: len(c.buf)}
		c.buf = append(c.buf, 0)
	case t.inField && c.reading:
		if len(c.buf) > 0 {
			c.fail(errors.New("a tagged field is longer than its value"))
		} else if c.err == nil {
			c.buf = t.rest
		}
	case t.inField:
		var size [binary.MaxVarintLen32]byte
		c.buf = slices.Insert(c.buf, t.fieldAt, binary.AppendUvarint(size[:0], uint64(len(c.buf)-t.fieldAt))...)
	}
	c.tags.inField = false
}

// endStruct finishes the tagged fields that every struct ends with.
func (c *coder) endStruct() {
	if c.nextField(); c.reading {
		c.seekTag(math.MaxInt)
	}
	c.tags = tagSection{}
}
