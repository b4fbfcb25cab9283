package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// list prints all that is under the current directory: types, modes and contents, at any
// depth and behind any mode. With an argument it prints files' times too.
func list(args []string) error {
	entries, err := os.ReadDir(".")
	for _, entry := range entries {
		name := entry.Name()
		info, err := os.Lstat(name)
		if err != nil {
			return err
		}
		fmt.Printf("%q %v", name, info.Mode())
		locked := info.Mode()&0o500 != 0o500 && (info.IsDir() || info.Mode().IsRegular())
		if locked {
			_ = os.Chmod(name, 0o700)
		}
		if len(args) > 0 && !info.IsDir() {
			fmt.Print(" ", info.ModTime().UnixNano())
		}
		var data []byte
		switch target, _ := os.Readlink(name); {
		case info.Mode().IsRegular():
			data, err = os.ReadFile(name)
			fmt.Printf(" %x\n", sha256.Sum256(data))
		case info.IsDir():
			fmt.Println(" {")
			if err = os.Chdir(name); err == nil {
				err = list(args)
				_ = os.Chdir("..")
			}
			fmt.Println("}")
		default:
			fmt.Printf(" %q\n", target)
		}
		if locked {
			_ = os.Chmod(name, info.Mode())
		}
		if err != nil {
			return err
		}
	}
	return err
}

// edit takes a seed and a count, and makes so many edits under the current directory.
// They depend on nothing else but what is there.
func edit(args []string) error {
	seed, _ := strconv.ParseUint(args[0], 10, 64)
	count, err := strconv.Atoi(args[1])
	r := rand.New(rand.NewPCG(seed, 0))
	root, openErr := os.OpenRoot(".")
	if openErr != nil {
		return openErr
	}
	names := []string{"a", "b", "c", "a.b", "a b", "-n", "new\nline", "\xff\xfe", "é", strings.Repeat("long", 60)}
	for range count {
		dirs, all := []string{"."}, []string{"none"}
		for i := 0; i < len(dirs); i++ {
			dir, _ := root.Open(dirs[i])
			entries, _ := dir.ReadDir(0)
			dir.Close()
			slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			for _, entry := range entries {
				if all = append(all, dirs[i]+"/"+entry.Name()); entry.IsDir() {
					dirs = append(dirs, all[len(all)-1])
				}
			}
		}
		old, fresh := all[r.IntN(len(all))], dirs[r.IntN(len(dirs))]+"/"+names[r.IntN(len(names))]
		data := bytes.Repeat([]byte{byte(r.IntN(3))}, []int{0, 1, 100, 70_000, 300_000}[r.IntN(5)])
		write := func(path string, flags int, offset int64) {
			if info, err := root.Lstat(path); err != nil || info.Mode().IsRegular() {
				if f, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o644); err == nil {
					_, _ = f.WriteAt(data, offset)
					f.Close()
				}
			}
		}
		// What fails, fails in the same way everywhere.
		switch r.IntN(14) {
		case 0, 1, 2:
			write(fresh, os.O_TRUNC, 0)
		case 3:
			write(old, 0, r.Int64N(200_000))
		case 4, 5, 6:
			_ = root.Mkdir(fresh, 0o755)
		case 7:
			_ = root.Symlink([]string{"..", "/etc/passwd", "a", "../../.ssh"}[r.IntN(4)], fresh)
		case 8, 9:
			_ = root.Rename(old, fresh)
		case 10:
			_ = root.RemoveAll(old)
		case 11:
			if _ = root.RemoveAll(old); r.IntN(2) == 0 {
				_ = root.Mkdir(old, 0o750)
			} else {
				write(old, 0, 0)
			}
		case 12:
			if info, err := root.Lstat(old); err == nil && info.IsDir() {
				_ = root.Chmod(old, []fs.FileMode{0o555, 0o700, 0o775}[r.IntN(3)])
			} else if err == nil && info.Mode().IsRegular() {
				_ = root.Chmod(old, []fs.FileMode{0, 0o400, 0o755}[r.IntN(3)])
			}
		default:
			if dir, err := root.Open(dirs[r.IntN(len(dirs))]); err == nil {
				_ = unix.Mkfifoat(int(dir.Fd()), "fifo", 0o640)
				dir.Close()
			}
		}
	}
	return err
}

// deep makes or enters so many directories, one in the other, and writes a text in the last.
func deep(args []string) error {
	count, err := strconv.Atoi(args[0])
	for ; count > 0 && err == nil; count-- {
		_ = unix.Mkdir("deep-directory", 0o755)
		err = unix.Chdir("deep-directory")
	}
	if err != nil {
		return err
	}
	return os.WriteFile("bottom", []byte(args[1]), 0o644)
}
