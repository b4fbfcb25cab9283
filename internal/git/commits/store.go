package commits

import (
	"bufio"
	"compress/zlib"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

const (
	maxStores = 32
	maxPacks  = 400
)

type object struct{ kind, data string }

// findStores lists the object directories and opens their packs, the first time.
func (r *Repository) findStores() {
	if r.stores != nil || r.layout.Common == "" {
		return
	}
	r.stores = []string{r.layout.Common + "/objects"}
	if r.layer != "" {
		r.stores = append(r.stores, r.layer)
	}
	var lister linux.Lister
	for i := 0; i < len(r.stores); i++ {
		store := r.stores[i]
		r.openPacks(store, &lister)
		if store == r.layer {
			continue
		}
		alternates, _ := linux.ReadFile(store + "/info/alternates")
		for line := range strings.SplitSeq(string(alternates), "\n") {
			if unquoted, err := strconv.Unquote(line); err == nil && line[0] == '"' {
				line = unquoted
			}
			dir := filepath.Clean(linux.Join(store, line))
			if !strings.HasPrefix(line, "#") && len(r.stores) < maxStores && !slices.Contains(r.stores, dir) {
				r.stores = append(r.stores, dir)
			}
		}
	}
}

// copies yields a way to read each place that claims to hold an object.
func (r *Repository) copies(id ID) iter.Seq[func() (object, error)] {
	return func(yield func(func() (object, error)) bool) {
		raw := id.raw()
		if len(raw) != r.rawSize() || r.work < 0 {
			return
		}
		r.findStores()
		for _, p := range r.packs {
			offset, found := r.find(p, raw)
			if found && !yield(func() (object, error) { return r.unpack(packPlace{p, offset}, 0) }) {
				return
			}
		}
		for _, store := range r.stores {
			r.spend(4 * callWork)
			fd, err := linux.Open(store+"/"+string(id[:2]+"/"+id[2:]), unix.O_RDONLY)
			if err != nil {
				continue
			}
			more := yield(func() (object, error) { return r.readLoose(fd) })
			unix.Close(fd)
			if !more {
				return
			}
		}
	}
}

func (r *Repository) exists(id ID) bool {
	for range r.copies(id) {
		return true
	}
	return false
}

// read returns only an object that has the given id.
func (r *Repository) read(id ID) (object, error) {
	if o, ok := r.objects.values[id]; ok {
		return o, nil
	}
	for read := range r.copies(id) {
		if o, err := read(); err == nil && r.spend(len(o.data)) && r.sum(o) == id {
			r.objects.put(id, o, len(o.data))
			return o, nil
		}
	}
	return object{}, errDamaged
}

// readLoose leaves the stated size unread: the id covers the true one.
func (r *Repository) readLoose(fd int) (object, error) {
	text, err := r.inflate(fd, 0)
	header, data, _ := strings.Cut(text, "\x00")
	kind, _, _ := strings.Cut(header, " ")
	if len(header) > 32 {
		return object{}, errDamaged
	}
	return object{kind, data}, err
}

// inflate reuses its reader, which costs more to make than a commit does to read.
func (r *Repository) inflate(fd, offset int) (text string, err error) {
	if r.input == nil {
		r.input = bufio.NewReaderSize(nil, 1024)
	}
	r.input.Reset(&fileReader{r, fd, offset})
	if r.inflater == nil {
		r.inflater, err = zlib.NewReader(r.input)
	} else {
		err = r.inflater.(zlib.Resetter).Reset(r.input, nil)
	}
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(r.inflater, int64(r.maxSize)+1))
	if !r.spend(len(data)) || len(data) > r.maxSize {
		return "", errLimit
	}
	return string(data), err
}

// fileReader charges for input, since a zlib stream can go on without any output. It uses pread, which refuses
// a FIFO. A mapping would kill the process if the jail cut the file short.
type fileReader struct {
	r          *Repository
	fd, offset int
}

func (f *fileReader) Read(buffer []byte) (int, error) {
	if !f.r.spend(callWork + len(buffer)) {
		return 0, errLimit
	}
	n, _ := unix.Pread(f.fd, buffer, int64(f.offset))
	if n <= 0 {
		return 0, io.EOF
	}
	f.offset += n
	return n, nil
}

// at returns up to size bytes of a file.
func (r *Repository) at(fd, offset, size int) *cursor {
	buffer := make([]byte, size)
	n, _ := (&fileReader{r, fd, offset}).Read(buffer)
	return &cursor{rest: string(buffer[:n])}
}
