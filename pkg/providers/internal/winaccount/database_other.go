//go:build !windows

package winaccount

func localDatabase() database { return nil }
