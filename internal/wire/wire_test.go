package wire

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"testing"
	"testing/iotest"
)

type sample struct {
	Number int64
	Large  uint64
	Flag   bool
	Name   string
	Sum    [2]byte
	Lists  [][]string
}

func (s *sample) Fields(c *Codec) {
	Int(c, &s.Number)
	Int(c, &s.Large)
	Bool(c, &s.Flag)
	Text(c, &s.Name)
	Fixed(c, s.Sum[:])
	List(c, &s.Lists, func(c *Codec, list *[]string) { List(c, list, Text) })
}

var example = sample{-300, math.MaxUint64, true, "\xff\x00", [2]byte{7, 8}, [][]string{{"a", ""}, {}}}

// Checkpoints hold this encoding, so it must always be read.
const encoded = "\xd7\x04" + "\x01" + "\x02" + "\x04\xff\x00" + "\x07\x08" + "\x04" + "\x04\x02a\x00" + "\x00"

func TestEncodingDoesNotChange(t *testing.T) {
	if got := Marshal(&example); string(got) != encoded {
		t.Errorf("got %q", got)
	}
	var got sample
	if err := Unmarshal([]byte(encoded), &got); err != nil || !reflect.DeepEqual(got, example) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFramesAreReadOneAtATime(t *testing.T) {
	var stream bytes.Buffer
	messages := []sample{example, {Name: "second", Lists: [][]string{}}}
	for _, m := range messages {
		if err := Write(&stream, &m); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range messages {
		var got sample
		if err := Read(iotest.OneByteReader(&stream), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if err := Read(&stream, new(sample)); !errors.Is(err, io.EOF) {
		t.Errorf("the end of the stream gives %v", err)
	}
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	damaged := []string{encoded + "\x00", "\x00\x00\x00\x01", "\x00\x00\x00\x00ab\xfe\xff\xff\xff\xff\xff\x7f"}
	for size := range len(encoded) {
		damaged = append(damaged, encoded[:size])
	}
	for _, data := range damaged {
		if Unmarshal([]byte(data), new(sample)) == nil {
			t.Errorf("%q is accepted", data)
		}
	}
	if err := Read(bytes.NewReader([]byte{0xff, 0xff, 0xff, 0xff}), new(sample)); err == nil || err.Error() != "oversized message" {
		t.Errorf("a frame of 4 GiB gives %v", err)
	}
}

func TestFrameThatIsCutShortIsNoCleanEnd(t *testing.T) {
	frame := Encode(&example)
	for size := 1; size < len(frame); size++ {
		if err := Read(bytes.NewReader(frame[:size]), new(sample)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes give %v", size, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(encoded))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if Unmarshal(data, &first) != nil {
			return
		}
		if err := Read(bytes.NewReader(Encode(&first)), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
