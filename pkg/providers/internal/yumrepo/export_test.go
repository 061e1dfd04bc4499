package yumrepo

// NewProviderIn takes a folder that stands for /etc.
var NewProviderIn = newProvider
