package events

// StoreDamage is the payload of [TypeStoresDamaged] and [TypeStoresMended].
type StoreDamage struct {
	// Stores lists all the stores that are damaged now, by name.
	Stores []DamagedStore `json:"stores"`
}

// DamagedStore is one of the server's stores that has lost data, or has rows that cannot be read.
type DamagedStore struct {
	Store string `json:"store"`
	// Problem says what is wrong, and how to mend it.
	Problem string `json:"problem"`
}
