// Package codecache keeps compiled modules on disk. Each has a folder of its own, in
// which wazero writes what it likes, so that it can be checked and evicted as a whole.
package codecache

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	maxAge  = 30 * 24 * time.Hour
	maxSize = 1 << 30
	// Another process may be using an entry that is younger than this.
	minAge  = 10 * time.Minute
	sumFile = "checksum"
)

// A Cache is a folder of entries. The zero value keeps nothing.
type Cache struct {
	dir     string
	maxSize int64
}

// Open returns the cache in a folder. Its entries are machine code, so it fails if
// another user could write to them.
func Open(parent string) (Cache, error) {
	// Eviction deletes, so it is confined to a folder that nobody else has a use for.
	dir := filepath.Join(parent, "compiled-modules")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Cache{}, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return Cache{}, err
	}
	if !info.IsDir() || !private(info) {
		return Cache{}, fmt.Errorf("%s is not a folder that only this user can write to", dir)
	}
	return Cache{dir: dir, maxSize: maxSize}, nil
}

// Use calls compile with the folder for key until it succeeds: first the one that is
// there, if it is intact, then a new one, and last "", for no cache at all.
func (c Cache) Use(key string, compile func(dir string) error) error {
	if c.dir == "" {
		return compile("")
	}
	entry := filepath.Join(c.dir, key)
	if c.reuse(entry, compile) {
		return nil
	}
	_ = os.RemoveAll(entry)
	// The entry appears in one step, so no other process sees half of it.
	if scratch, err := os.MkdirTemp(c.dir, "new-"); err == nil {
		defer os.RemoveAll(scratch)
		if compile(scratch) == nil {
			if seal(scratch) == nil {
				_ = os.Rename(scratch, entry)
			}
			c.evict()
			return nil
		}
	}
	return compile("")
}

func (c Cache) reuse(entry string, compile func(dir string) error) bool {
	// wazero's own checksum leaves out the offsets that it jumps to.
	want, err := os.ReadFile(filepath.Join(entry, sumFile))
	if err != nil {
		return false
	}
	files, _ := list(entry)
	if got, err := checksum(files); err != nil || got != string(want) || compile(entry) != nil {
		return false
	}
	// Another version of wazero, or another CPU, adds a file of its own.
	if after, _ := list(entry); !slices.Equal(files, after) {
		_ = seal(entry)
	}
	now := time.Now()
	_ = os.Chtimes(entry, now, now)
	return true
}

func list(entry string) (files []string, size int64) {
	_ = filepath.WalkDir(entry, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && d.Name() != sumFile {
			files = append(files, path)
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return files, size
}

func checksum(files []string) (string, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, path := range files {
		f, err := os.Open(path)
		if err != nil {
			return "", err
		}
		_, err = io.Copy(sum, f)
		_ = f.Close()
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%08x\n", sum.Sum32()), nil
}

func seal(entry string) error {
	files, _ := list(entry)
	sum, err := checksum(files)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(entry, sumFile), []byte(sum), 0o600)
}

// evict removes the entries that are long unused, and the least recently used of
// those past the size limit.
func (c Cache) evict() {
	found, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, d := range found {
		if info, err := d.Info(); err == nil {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range entries {
		entry, age := filepath.Join(c.dir, info.Name()), time.Since(info.ModTime())
		_, size := list(entry)
		if total += size; age > maxAge || total > c.maxSize && age > minAge {
			_ = os.RemoveAll(entry)
		}
	}
}
