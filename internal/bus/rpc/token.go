package rpc

import "github.com/bunraku-project/bunraku/internal/client/blob"

// Token turns any text into one token of a subject or key: the first 128 bits of its SHA-256, in hexadecimal.
func Token(text string) string { return blob.Digest([]byte(text))[:32] }
