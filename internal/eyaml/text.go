package eyaml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// blockWidth is how many characters of a value stand on each line of a block.
	blockWidth = 60
	// shortestMessage is a lower bound on the size of a cipher text: both methods make more bytes than this even of an empty text.
	shortestMessage = 64
)

// A value may follow the ">" that opens a folded block of YAML. In the first two patterns, the first group is that opening with the
// indentation after it.
var (
	encryptedValue = regexp.MustCompile(`(>\r?\n\s*)?ENC\[(?:(\w+),)?([A-Za-z0-9+/=\s]+)\]`)
	decryptedValue = regexp.MustCompile(`(?s)(>\r?\n\s*)?DEC(?:\((\d+)\))?::(\w+)\[(.*?)\]!`)
	// markerPart matches either end of a decrypted value, even with some common typing mistakes.
	markerPart = regexp.MustCompile(`DEC(\(\w*\))?:+\w+\[|DEC(\(\w*\))?::|\]!`)
	// claimedValue matches whatever is written as an encrypted value. Its group is the text after the method.
	claimedValue = regexp.MustCompile(`\bENC\[(?:\w+,)?([^\]]*)\]?`)
	// mistypedMarker matches the start of a value in the wrong case, or without its DEC or its method.
	mistypedMarker = regexp.MustCompile(`\bDEC(\(\w*\))?\[|(?i:\b(PKCS7|GPG)\[)`)
)

// piece is a value, or the text between two values.
type piece struct {
	// text is the piece as it was written.
	text    string
	line    int
	isValue bool
	// groups are the capture groups of the pattern that found a value.
	groups []string
}

// split cuts a text into the values that a pattern finds, and the text between those values.
func split(text string, pattern *regexp.Regexp) []piece {
	var pieces []piece
	line := 1
	add := func(p piece) {
		if p.text != "" {
			p.line = line
			pieces = append(pieces, p)
			line += strings.Count(p.text, "\n")
		}
	}
	end := 0
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		found := text[at[0]:at[1]]
		add(piece{text: text[end:at[0]]})
		add(piece{text: found, isValue: true, groups: pattern.FindStringSubmatch(found)[1:]})
		end = at[1]
	}
	add(piece{text: text[end:]})
	return pieces
}

// Document is a text whose values have been decrypted.
type Document struct {
	pieces []piece
	// values are by their index among the pieces, which is the number that hiera-eyaml shows too.
	values map[int]decryptedPiece
}

// decryptedPiece is one value of a document, both as it was written and as plain text.
type decryptedPiece struct {
	// opening is the start of the block that holds the value, or empty if the value is not in a block. encrypted is the
	// rest, as it was written.
	opening, encrypted string
	method, plain      string
}

// fitsMarkers reports whether the value would come back unchanged from between DEC::[ and ]!, by way of an editor.
func (d decryptedPiece) fitsMarkers() bool {
	return !markerPart.MatchString(d.plain) && utf8.ValidString(d.plain) && !strings.Contains(d.plain, "\x00")
}

// Decrypt decrypts each ENC[...] of a text.
func (k Keys) Decrypt(ctx context.Context, text string) (Document, error) {
	document := Document{pieces: split(text, encryptedValue), values: map[int]decryptedPiece{}}
	for i, p := range document.pieces {
		if !p.isValue {
			continue
		}
		opening := p.groups[0]
		methodName := p.groups[1]
		encoded := p.groups[2]
		method, err := ParseMethod(cmp.Or(methodName, k.DefaultMethod))
		if err != nil {
			return Document{}, fmt.Errorf("line %d: %w", p.line, err)
		}
		plain, err := k.decrypt(ctx, method, encoded)
		if err != nil {
			return Document{}, fmt.Errorf("the value on line %d cannot be decrypted: %w", p.line, err)
		}
		document.values[i] = decryptedPiece{opening: opening, encrypted: strings.TrimPrefix(p.text, opening), method: method, plain: plain}
	}
	return document, nil
}

// Undecrypted returns a document in which the values stay as they are.
func Undecrypted(text string) Document { return Document{pieces: []piece{{text: text}}} }

// Plain returns the text with bare values. A multi-line value that follows other text on its line becomes a literal block of YAML.
func (d Document) Plain() string {
	var text strings.Builder
	for i, p := range d.pieces {
		v, isValue := d.values[i]
		switch {
		case !isValue:
			text.WriteString(p.text)
		case i > 0 && !d.pieces[i-1].isValue && strings.ContainsAny(v.plain, "\r\n"):
			text.WriteString("|\n  " + lineBreaks.ReplaceAllString(v.plain, "$0  "))
		default:
			text.WriteString(v.plain)
		}
	}
	return text.String()
}

var lineBreaks = regexp.MustCompile(`[\r\n]+`)

// Marked returns the text with each value as DEC::METHOD[...]!, or if isNumbered, as DEC(1)::METHOD[...]!. Values that
// cannot be written in that form stay encrypted, and skipped has their lines.
func (d Document) Marked(isNumbered bool) (marked string, skipped []int) {
	var text strings.Builder
	for i, p := range d.pieces {
		v, isValue := d.values[i]
		switch {
		case !isValue:
			text.WriteString(p.text)
		case !v.fitsMarkers():
			text.WriteString(p.text)
			skipped = append(skipped, p.line)
		case isNumbered:
			fmt.Fprintf(&text, "%sDEC(%d)::%s[%s]!", v.opening, i, v.method, v.plain)
		default:
			fmt.Fprintf(&text, "%sDEC::%s[%s]!", v.opening, v.method, v.plain)
		}
	}
	return text.String(), skipped
}

// EncryptMarked encrypts each DEC::METHOD[...]! of a text. A value that still has the number and the content that it had in
// the original keeps its cipher text. A marker that is not whole is an error, since it could leave a secret in the clear.
func (k Keys) EncryptMarked(ctx context.Context, text string, original Document) (string, error) {
	if strings.Contains(text, "\x00") {
		// In UTF-16 no marker would be found, and every secret would stay in the clear.
		return "", errors.New("the text has a NUL byte, as UTF-16 does; save it as UTF-8")
	}
	var result strings.Builder
	for _, p := range split(text, decryptedValue) {
		if !p.isValue {
			if err := cmp.Or(original.checkClearText(p), original.checkCipherTexts(p)); err != nil {
				return "", err
			}
			result.WriteString(p.text)
			continue
		}
		encrypted, err := k.encryptPiece(ctx, p, original)
		if err != nil {
			return "", fmt.Errorf("line %d: %w", p.line, err)
		}
		result.WriteString(encrypted)
	}
	return result.String(), nil
}

// encryptPiece returns a marked value as ENC[...]. It keeps the original cipher text if the value is unchanged.
func (k Keys) encryptPiece(ctx context.Context, p piece, original Document) (string, error) {
	opening := p.groups[0]
	number := p.groups[1]
	method := p.groups[2]
	plain := p.groups[3]
	if markerPart.MatchString(plain) {
		return "", errors.New("a value lacks its closing ]! marker")
	}
	index, err := strconv.Atoi(number)
	before, isKnown := original.values[index]
	isUnchanged := err == nil && isKnown && before.plain == plain && strings.EqualFold(before.method, method)
	if isUnchanged && before.opening == opening {
		return opening + before.encrypted, nil
	}
	encrypted := withoutSpace(before.encrypted)
	if !isUnchanged {
		encrypted, err = k.Encrypt(ctx, method, plain)
		if err != nil {
			return "", err
		}
	}
	if opening == "" {
		return encrypted, nil
	}
	// Every line of the block gets the same line ending and indentation as its first line.
	lineEnd := strings.LastIndex(opening, "\n")
	header := strings.TrimSuffix(opening[:lineEnd], "\r")
	separator := opening[len(header):]
	return opening + Wrap(encrypted, separator), nil
}

// checkClearText refuses a line that has part of a marker, unless the original had that line in the clear too.
func (d Document) checkClearText(p piece) error {
	for i, line := range strings.Split(p.text, "\n") {
		wasClear := func(before piece) bool {
			return !before.isValue && slices.Contains(strings.Split(before.text, "\n"), line)
		}
		hasMarker := markerPart.MatchString(line) || mistypedMarker.MatchString(line)
		if hasMarker && !slices.ContainsFunc(d.pieces, wasClear) {
			return fmt.Errorf("line %d: a marker is not whole. Write DEC::PKCS7[text]!, and encrypt a text that holds ]! by itself", p.line+i)
		}
	}
	return nil
}

// checkCipherTexts refuses a new ENC[...] that cannot be cipher text. Whoever typed it took it to be encrypted on saving.
func (d Document) checkCipherTexts(text piece) error {
	for _, p := range split(text.text, claimedValue) {
		if !p.isValue {
			continue
		}
		wasThere := slices.ContainsFunc(d.pieces, func(before piece) bool { return strings.Contains(before.text, p.text) })
		message, err := DecodeCipherText(p.groups[0])
		if !wasThere && (err != nil || len(message) < shortestMessage) {
			return fmt.Errorf("line %d: this ENC[...] is not cipher text. Write DEC::PKCS7[text]! to have a text encrypted", text.line+p.line-1)
		}
	}
	return nil
}

// Wrap breaks an encrypted value into the lines of a block.
func Wrap(encrypted, separator string) string {
	var lines []string
	for line := range slices.Chunk([]byte(encrypted), blockWidth) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, separator)
}
