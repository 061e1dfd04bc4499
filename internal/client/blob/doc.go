// Package blob stores values that are too large for one NATS message. It is the only code that cuts a value into
// chunks, and that puts it together and verifies it again.
//
// [Split] and [Join] do that for any transport. On top of them are three ways to keep chunks in a JetStream
// key-value bucket. They differ in how the chunks are found again:
//
//   - A [Bucket] numbers the chunks under a name that the caller chooses. Large calls are staged this way.
//   - A [Packed] value is compressed, and is described by a few fields in the caller's own row. A small one lives in
//     that row, and a large one in a Bucket. Facts, catalogs and exports are kept this way.
//   - A [Store] keeps content under its SHA-256 digest, so equal chunks are kept once. Backups, module files and
//     large reports are kept this way.
//
// In all three, the chunks are written before whatever points to them, so a reader never sees half a value.
// NATS's object store offers neither that nor ranged reads.
package blob
