//go:build linux || darwin

package cli

import (
	"cmp"
	"os"
	"syscall"
	"unsafe"
)

// terminalWidth reports whether a file is a terminal, and how many columns it has.
func terminalWidth(file *os.File) (int, bool) {
	var size struct{ rows, columns, _, _ uint16 }
	_, _, failure := syscall.Syscall(syscall.SYS_IOCTL, file.Fd(), syscall.TIOCGWINSZ, uintptr(unsafe.Pointer(&size)))
	return cmp.Or(int(size.columns), usualWidth), failure == 0
}
