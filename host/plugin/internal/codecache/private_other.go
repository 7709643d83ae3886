//go:build !unix

package codecache

import "io/fs"

// Modes say nothing here. The folder inherits the access list of the user's profile.
func private(fs.FileInfo) bool { return true }
