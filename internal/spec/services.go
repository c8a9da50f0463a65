package spec

// Service says how to reach a web API.
type Service struct {
	// Endpoint is the server's URL, with http:// or https://.
	Endpoint string `json:"endpoint"`
	// CAFile is the path of the CA that signed the server's certificate.
	CAFile string `json:"caFile"`
	// Insecure accepts any certificate.
	Insecure bool `json:"insecure"`
}

// DNS is the zones and records that a stack keeps on a DNS server.
type DNS struct {
	// Technitium is the DNS server. Without it, zones and records are validated and not applied.
	Technitium *Technitium `json:"technitium"`
	// Zones are the zones beside those of the networks' and clusters' domains, by name.
	Zones map[string]Zone `json:"zones"`
	// Records are the records beside the automatic ones. One with an automatic record's name replaces it.
	Records []Record `json:"records"`
}

// Technitium says how to reach a Technitium DNS server.
type Technitium struct {
	Service
	// Token is an API token.
	Token Credential `json:"token"`
}

// Zone is a DNS zone.
type Zone struct {
	// Type is Primary, the default, or Forwarder.
	Type string `json:"type"`
	// Forwarder is the address, with or without a port, of the server that a Forwarder zone asks.
	Forwarder string `json:"forwarder"`
}

// Record is a DNS record.
type Record struct {
	// Zone is a declared zone, or a network's or cluster's domain. It defaults to the only one.
	Zone string `json:"zone"`
	// Name is the name within the zone, or @ for the zone itself.
	Name string `json:"name"`
	// Type is A, AAAA, CNAME, NS, TXT or MX.
	Type string `json:"type"`
	// Value is an address, a full name or a text, as the type needs.
	Value string `json:"value"`
	// TTL is in seconds. It defaults to that of other records of this name and type, or else to 3600.
	TTL *int `json:"ttl"`
	// Priority orders MX records, lowest first. It defaults to 10.
	Priority *int `json:"priority"`
}

// IPAM is the address book in which a stack registers its addresses.
type IPAM struct {
	// PHPIPAM is the server. Without it, subnets are validated and nothing is registered.
	PHPIPAM *PHPIPAM `json:"phpipam"`
	// Subnets are subnets that only IPAM knows, by name. No machine attaches to them.
	Subnets map[string]Subnet `json:"subnets"`
}

// PHPIPAM says how to reach phpIPAM. It has either a token, or a username and a password.
type PHPIPAM struct {
	Service
	// App is the id of an API app with read and write permission.
	App string `json:"app"`
	// Token is the app's code, for an app whose security is "SSL with App code token".
	Token Credential `json:"token"`
	// Username logs in to an app whose security is a user token.
	Username string `json:"username"`
	// Password is that user's.
	Password Credential `json:"password"`
	// Section names the section in which subnets are looked for and made. Without it, all are searched.
	Section string `json:"section"`
}

// Subnet is a subnet that only IPAM knows.
type Subnet struct {
	// CIDR is the subnet, such as 10.8.0.0/24.
	CIDR string `json:"cidr"`
	// Description is what IPAM shows for it. It defaults to the subnet's name.
	Description string `json:"description"`
}
