package events

// Storage is the payload of [TypeStorageDegraded] and [TypeStorageRecovered].
type Storage struct {
	// Rule says which trouble this is: [RuleStoreUnwritable], [RuleDiskLow] or [RuleRecordFull].
	Rule string `json:"rule"`
	// Message says what is wrong and what to do, or that the trouble is over.
	Message string `json:"message"`
}
