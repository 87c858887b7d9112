package kraftwriter

import "encoding/binary"

// controlType is the second half of a control record's key.
type controlType uint16

const (
	controlLeaderChange   controlType = 2
	controlSnapshotHeader controlType = 3
	controlSnapshotFooter controlType = 4
)

// AppendLeaderChange appends the batch that opens an epoch. It takes one offset.
func AppendLeaderChange(dst []byte, at Position, leader int32, voters []int32) []byte {
	fields := binary.BigEndian.AppendUint32(nil, uint32(leader))
	for range 2 { // the voters, and those that granted their vote
		fields = binary.AppendUvarint(fields, uint64(len(voters)+1))
		for _, voter := range voters {
			fields = append(binary.BigEndian.AppendUint32(fields, uint32(voter)), 0)
		}
	}
	return appendControl(dst, at, controlLeaderChange, fields)
}

// appendControl appends a batch of one control record. Key and value both
// start with version 0, and the value ends with no tagged fields.
func appendControl(dst []byte, at Position, kind controlType, fields []byte) []byte {
	p := packer{buf: dst, at: at, control: true}
	p.add(binary.BigEndian.AppendUint32(nil, uint32(kind)), append(append([]byte{0, 0}, fields...), 0))
	p.closeBatch()
	return p.buf
}

// opensWith reports whether the batch's first record is a control record of that type.
func (b Batch) opensWith(kind controlType) bool {
	key, _, _, ok := cutRecord(b.Bytes[headerBytes:])
	return b.Control && ok && len(key) == 4 && controlType(binary.BigEndian.Uint16(key[2:])) == kind
}
