package lang

import "github.com/bunraku-project/bunraku/internal/model/secrets"

// plaintexts is what one compile has taken from eyaml or unwrapped, itself or through another node's export.
type plaintexts struct {
	all  []string
	set  *secrets.Set
	tell func(plaintext string)
}

// newPlaintexts takes a function that is told of each, which may be nil.
func newPlaintexts(tell func(plaintext string)) *plaintexts {
	return &plaintexts{set: secrets.NewSet(), tell: tell}
}

func (p *plaintexts) add(plaintext string) {
	p.all = append(p.all, plaintext)
	p.set.Add(plaintext)
	if p.tell != nil {
		p.tell(plaintext)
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
