package bus

import (
	"fmt"
	"strings"
)

const maxEnvironmentName = 255

// CheckEnvironment refuses a name that is not valid for an environment.
func CheckEnvironment(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	if name == "" || len(name) > maxEnvironmentName || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%.80q cannot name an environment: use letters, digits and underscores", name)
	}
	return nil
}
