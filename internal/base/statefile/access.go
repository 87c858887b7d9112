package statefile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// aclAttribute holds what setfacl has granted on Linux. The mode's group bits are then only its mask.
const aclAttribute = "system.posix_acl_access"

// Access is who may use a file.
type Access struct {
	UID, GID int // -1 leaves the group that a new file gets
	Mode     fs.FileMode
	acl      []byte
}

// Private is the access of a file that only this process's user may read.
func Private() Access { return Access{UID: os.Geteuid(), GID: -1, Mode: 0o600} }

// AccessOf follows symbolic links.
func AccessOf(path string) (Access, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Access{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	access := Access{UID: int(stat.Uid), GID: int(stat.Gid), Mode: info.Mode().Perm()}
	acl := make([]byte, 1<<16) // the most that an attribute holds
	if n, err := unix.Getxattr(path, aclAttribute, acl); err == nil {
		access.acl = acl[:n]
	}
	return access, nil
}

// Public reports whether everyone may read the file.
func (a Access) Public() bool { return a.Mode&0o004 != 0 }

func (a Access) apply(file *os.File) error {
	err := file.Chown(a.UID, a.GID)
	if a.acl != nil {
		err = errors.Join(err, unix.Fsetxattr(int(file.Fd()), aclAttribute, a.acl, 0))
	}
	return errors.Join(err, file.Chmod(a.Mode))
}
