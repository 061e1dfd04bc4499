package vm

import (
	"strconv"
	"strings"
)

// LastMatch returns $~, which may be nil.
func (m *Machine) LastMatch() *Match { return m.frame.home.match }

// SetLastMatch sets $~ for the Ruby code that called the running built-in method. The match may be nil.
func (m *Machine) SetLastMatch(match *Match) { m.frame.home.match = match }

// SetMatchForBlock sets $~ for a block too, which may have been written somewhere other than at the call.
func (m *Machine) SetMatchForBlock(match *Match, block *Proc) {
	m.SetLastMatch(match)
	if block != nil && block.frame != nil && block.frame.home != m.frame.home {
		m.Refuse("a block that matches are given to, passed on from another method")
	}
}

// usualName maps the names of the library English, and other second names, to the usual ones.
func usualName(name string) string {
	switch name {
	case "$CHILD_STATUS":
		return "$?"
	case "$ERROR_INFO":
		return "$!"
	case "$ERROR_POSITION":
		return "$@"
	case "$LAST_MATCH_INFO":
		return "$~"
	case "$MATCH":
		return "$&"
	case "$PREMATCH":
		return "$`"
	case "$POSTMATCH":
		return "$'"
	case "$LAST_PAREN_MATCH":
		return "$+"
	case "$PID", "$PROCESS_ID":
		return "$$"
	case "$RS", "$INPUT_RECORD_SEPARATOR":
		return "$/"
	case "$0":
		return "$PROGRAM_NAME"
	case "$:":
		return "$LOAD_PATH"
	case "$>", "$DEFAULT_OUTPUT":
		return "$stdout"
	}
	return name
}

// isSpecial reports whether Ruby itself gives a global variable its meaning.
func isSpecial(name string) bool {
	const named = " $stdin $stdout $stderr $LOAD_PATH $LOADED_FEATURES $PROGRAM_NAME $FILENAME $DEBUG $VERBOSE $ARGV $FS $OFS $ORS $NR " +
		"$FIELD_SEPARATOR $OUTPUT_FIELD_SEPARATOR $OUTPUT_RECORD_SEPARATOR $INPUT_LINE_NUMBER $LAST_READ_LINE $DEFAULT_INPUT $IGNORECASE $_ "
	return !isName(name, "$") || strings.Contains(named, " "+name+" ")
}

// Global reads a global variable. The name includes its "$".
func (m *Machine) Global(name string) Value {
	name = usualName(name)
	if v, isMatch := m.matchVariable(name); isMatch {
		return v
	}
	if !isSpecial(name) {
		m.touchShared()
	}
	if v, found := m.globals[name]; found || !isSpecial(name) {
		return v
	}
	switch name {
	case "$!":
		if m.handling == nil {
			return nil
		}
		return m.handling
	case "$@":
		if m.handling == nil {
			return nil
		}
		return m.Send(m.handling, "backtrace")
	case "$?", "$,", "$;", "$\\":
		return nil
	case "$DEBUG", "$VERBOSE":
		return false
	case "$PROGRAM_NAME":
		// Plugins compare it with __FILE__, to learn whether they were run as a script.
		return NewString("bunraku")
	case "$/":
		return &String{Header: Header{Frozen: true}, text: "\n", Encoding: ASCII}
	case "$$":
		return m.Send(m.Class("Process"), "pid")
	case "$stdout", "$stderr", "$stdin":
		return m.Constant(m.core.object, strings.ToUpper(name[1:]))
	case "$LOAD_PATH":
		return m.loadPath()
	}
	return m.Refuse("the variable %s", name)
}

// matchVariable reads $~, $1 and their like.
func (m *Machine) matchVariable(name string) (v Value, isMatch bool) {
	group := 0
	if name[1] >= '1' && name[1] <= '9' {
		// A number that is too large names no group.
		group, _ = strconv.Atoi(name[1:])
	} else if len(name) != 2 || !strings.ContainsAny(name, "~&`'+") {
		return nil, false
	}
	match := m.LastMatch()
	if match == nil {
		return nil, true
	}
	switch name {
	case "$~":
		return match, true
	case "$`":
		return NewEncoded(match.Found.Before(), match.Encoding), true
	case "$'":
		return NewEncoded(match.Found.After(), match.Encoding), true
	case "$+":
		for group = match.Found.Len() - 1; group > 0 && v == nil; group-- {
			v = match.Group(group)
		}
		return v, true
	}
	return match.Group(group), true
}

func (m *Machine) isGlobalDefined(name string) bool {
	name = usualName(name)
	if v, isMatch := m.matchVariable(name); isMatch {
		return v != nil || name == "$~"
	}
	_, found := m.globals[name]
	return found || isSpecial(name)
}

// SetGlobal assigns a global variable. The name includes its "$".
func (m *Machine) SetGlobal(name string, v Value) {
	name = usualName(name)
	if !isSpecial(name) {
		m.touchShared()
	}
	match, isMatch := v.(*Match)
	switch {
	case name == "$~" && (isMatch || v == nil):
		m.SetLastMatch(match)
	case name == "$VERBOSE" && v != nil:
		put(&m.globals, name, Value(Truthy(v)))
	case name == "$VERBOSE" || !isSpecial(name):
		put(&m.globals, name, v)
	default:
		m.Refuse("assigning %s", name)
	}
}

// SetChildStatus sets $?.
func (m *Machine) SetChildStatus(status Value) { put(&m.globals, "$?", status) }
