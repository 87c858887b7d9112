package zktree

// permAll is read, write, create, delete and admin together.
const permAll = 31

var openACL = []ACL{{Scheme: "world", ID: "anyone", Perms: permAll}}

// AccessList returns the ACL that a create gives its znode.
func (op Op) AccessList() []ACL {
	if len(op.ACL) == 0 {
		return openACL
	}
	return op.ACL
}

// Size returns the bytes that op adds to a multi where there is no chroot.
func (op Op) Size() int {
	const header, word = 9, 4 // a word is a length, a version or a set of flags
	size := header + word + len(op.Path) + word
	switch op.Kind {
	case OpSet:
		size += word + len(op.Data)
	case OpCreate, OpCreateSequential:
		size += word + len(op.Data) + word
		for _, entry := range op.AccessList() {
			size += 3*word + len(entry.Scheme) + len(entry.ID)
		}
	}
	return size
}
