package programs

import (
	"github.com/BurntSushi/toml"

	"cordon/internal/linux"
)

// MiseConfig is where mise's shims look for the user's default versions,
// relative to the configuration directory.
const MiseConfig = "mise/config.toml"

// MiseTools returns the part of a mise configuration that chooses versions. The
// rest stays outside, because its [env] table is a common place for tokens.
func MiseTools(path string) ([]byte, error) {
	data, err := linux.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config struct {
		Tools map[string]any `toml:"tools"`
	}
	if err := toml.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	return toml.Marshal(config)
}
