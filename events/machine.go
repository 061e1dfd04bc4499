package events

// Machine describes a machine that Bunraku creates at a provider, or that boots from the network.
type Machine struct {
	// Name is the name of its node. A machine that has only been seen on the network has none.
	Name string `json:"name,omitempty"`
	// Provider is ec2, libvirt or netboot.
	Provider string `json:"provider"`
	// Profile is the profile in the settings, or for netboot the installer in the policy.
	Profile     string `json:"profile,omitempty"`
	Role        string `json:"role,omitempty"`
	Environment string `json:"environment,omitempty"`
	// Place says where the provider keeps the machine, such as in an account and a region.
	Place string `json:"place,omitempty"`
	// Instance is the provider's ID for it, once that is known.
	Instance string `json:"instance,omitempty"`
	// Hardware is set for netboot.
	Hardware Hardware `json:"hardware,omitzero"`
	// By is the operator who asked for the latest step, or "netboot".
	By string `json:"by,omitempty"`
	// Reason is the provider's error, or says why netboot has the machine boot from its disk.
	Reason string `json:"reason,omitempty"`
}

// Hardware is the description that a machine sends of itself as it boots. Nothing vouches for it, so escape it wherever it is shown.
type Hardware struct {
	// MAC is the address of the interface that it boots from, in lower case with colons.
	MAC     string `json:"mac"`
	UUID    string `json:"uuid,omitempty"`
	Serial  string `json:"serial,omitempty"`
	Vendor  string `json:"vendor,omitempty"`
	Product string `json:"product,omitempty"`
}
