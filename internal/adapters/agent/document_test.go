package agent

import (
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzPlainJSON(f *testing.F) {
	for _, seed := range []string{`{"a": "// b", "c": ["/*", "\\", "\",]"]}`, `{"a": 1, /* b`, `"\`, `[1,] // c`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want, got any
		if plain := plainJSON(data); json.Unmarshal(data, &want) == nil && (json.Unmarshal(plain, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("%s became %s", data, plain)
		}
	})
}
