package actions

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// SettingError is a mistake in an action, and where it is in the rules file.
type SettingError struct {
	Line, Column int
	Message      string
}

func (e *SettingError) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

// settings reads the settings of one action. It remembers the first error, and which keys were asked for.
type settings struct {
	node  *yaml.Node
	asked []string
	err   error
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func newSettings(node *yaml.Node) *settings {
	s := &settings{node: resolve(node)}
	if s.node.Kind != yaml.MappingNode {
		s.failAt(node, "an action is a set of keys and values, such as {type: pause}")
		s.node = &yaml.Node{}
	}
	return s
}

func (s *settings) failAt(node *yaml.Node, format string, args ...any) {
	if s.err == nil {
		s.err = &SettingError{Line: node.Line, Column: node.Column, Message: fmt.Sprintf(format, args...)}
	}
}

// fail says what is wrong with a key, at its value if it has one.
func (s *settings) fail(key, format string, args ...any) {
	at := s.find(key)
	if at == nil {
		at = s.node
	}
	s.failAt(at, "'"+key+"' "+format, args...)
}

// find returns a key's value, or nil. It also notes that the key is one that this type of action has.
func (s *settings) find(key string) *yaml.Node {
	s.asked = append(s.asked, key)
	for pair := range slices.Chunk(s.node.Content, 2) {
		name, value := pair[0], pair[1]
		if name.Value == key {
			return resolve(value)
		}
	}
	return nil
}

// finish returns the error in the settings, if any. An unknown key is reported first, since a misspelling often causes the
// other errors.
func (s *settings) finish() error {
	var seen []string
	for pair := range slices.Chunk(s.node.Content, 2) {
		key := pair[0]
		if !slices.Contains(s.asked, key.Value) {
			message := fmt.Sprintf("this type of action has no setting '%.80s'%s", key.Value, diag.Suggest(key.Value, s.asked))
			return &SettingError{Line: key.Line, Column: key.Column, Message: message}
		}
		if slices.Contains(seen, key.Value) {
			s.failAt(key, "'%s' is set twice", key.Value)
		}
		seen = append(seen, key.Value)
	}
	return s.err
}

// texts reads a list of texts. A single text counts as a list of one.
func (s *settings) texts(key string) (texts []string) {
	node := s.find(key)
	if node == nil {
		return nil
	}
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		item = resolve(item)
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" || item.Value == "" {
			s.failAt(item, "'%s' needs a value", key)
		}
		texts = append(texts, item.Value)
	}
	return texts
}

func (s *settings) text(key string) string {
	texts := s.texts(key)
	if len(texts) > 1 {
		s.fail(key, "takes one value, and not a list")
	}
	if len(texts) == 0 {
		return ""
	}
	return texts[0]
}

func (s *settings) required(key string) string {
	text := s.text(key)
	if text == "" {
		s.fail(key, "is missing")
	}
	return text
}

// path returns the path, and records an error if it is relative, since it would then depend on where the server was started.
func (s *settings) path(key, path string) string {
	if path != "" && !filepath.IsAbs(path) {
		s.fail(key, "needs an absolute path")
	}
	return path
}

// parseSetting reads one value with parse, or returns fallback if the key is not set. want describes a valid value.
func parseSetting[T any](s *settings, key string, fallback T, want string, parse func(string) (T, bool)) T {
	text := s.text(key)
	if text == "" {
		return fallback
	}
	value, ok := parse(text)
	if !ok {
		s.fail(key, "is %s, not %.40q", want, text)
	}
	return value
}

func (s *settings) count(key string, fallback int) int {
	return parseSetting(s, key, fallback, "a whole number from 1", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n > 0
	})
}

func (s *settings) duration(key string, fallback time.Duration) time.Duration {
	return parseSetting(s, key, fallback, "a length of time such as 30s", func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d > 0
	})
}

func (s *settings) flag(key string, fallback bool) bool {
	return parseSetting(s, key, fallback, "true or false", func(text string) (value, isValid bool) {
		return text == "true", text == "true" || text == "false"
	})
}

// choice reads one of some choices. The first is the default.
func (s *settings) choice(key string, choices ...string) string {
	return parseSetting(s, key, choices[0], fmt.Sprint("one of ", choices), func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

// readSecret reads a secret from a file. It is called at each delivery, so that a secret can be changed without a reload.
func readSecret(path string) (string, error) {
	content, err := os.ReadFile(path)
	content = bytes.TrimSpace(content)
	if err == nil && len(content) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return string(content), err
}
