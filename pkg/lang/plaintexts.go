package lang

import "github.com/bunraku-project/bunraku/internal/model/secrets"

// plaintexts holds the secrets that one compile has decrypted with eyaml, unwrapped, or received in another node's
// export.
type plaintexts struct {
	all   []string
	set   *secrets.Set
	onAdd func(plaintext string)
}

// newPlaintexts returns an empty set. It calls onAdd, which may be nil, with each plaintext that is added.
func newPlaintexts(onAdd func(plaintext string)) *plaintexts {
	return &plaintexts{set: secrets.NewSet(), onAdd: onAdd}
}

func (p *plaintexts) add(plaintext string) {
	p.all = append(p.all, plaintext)
	p.set.Add(plaintext)
	if p.onAdd != nil {
		p.onAdd(plaintext)
	}
}

func (p *plaintexts) addExport(export Export) {
	for _, plaintext := range export.Decrypted {
		p.add(plaintext)
	}
}

// masking returns a log that passes messages on without the plaintexts.
func (p *plaintexts) masking(log func(Message)) func(Message) {
	if log == nil {
		return nil
	}
	return func(message Message) {
		message.Text = p.set.Mask(message.Text)
		log(message)
	}
}
