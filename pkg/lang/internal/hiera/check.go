package hiera

import (
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// CheckFile returns the error that a lookup would meet in reading a file. The environment's hiera.yaml is a
// configuration, a file that ends in .json is JSON data, and any other is YAML data.
func CheckFile(env *environment.Environment, path string) error {
	if filepath.Base(path) == "hiera.yaml" && filepath.Dir(path) == env.Dir {
		_, err := loadConfig(env, path)
		return err
	}
	source, err := environment.ReadSource(path)
	if err != nil {
		return err
	}
	format := "YAML"
	if filepath.Ext(path) == ".json" {
		format = "JSON"
	}
	_, err = parseData(source, format)
	return err
}
