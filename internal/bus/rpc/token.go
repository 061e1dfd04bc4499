package rpc

import "github.com/bunraku-project/bunraku/internal/client/blob"

// Token turns any text into one token of a subject or key.
func Token(text string) string { return blob.Digest([]byte(text))[:32] }
