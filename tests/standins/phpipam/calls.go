package phpipam

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"unicode/utf8"
)

const (
	usedTag            = 2
	longestDescription = 64
)

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (s *Server) listSections() object {
	var items []object
	for i, name := range slices.Backward(s.sections) {
		items = append(items, object{"id": s.fetched(i + 1), "name": name, "strictMode": "1"})
	}
	return s.found(items, "sections")
}

func (s *Server) listSubnets(matches func(Subnet) bool) object {
	var items []object
	for _, n := range s.subnets {
		if matches(n) {
			items = append(items, object{
				"id": s.fetched(n.ID), "sectionId": s.fetched(n.Section), "masterSubnetId": s.fetched(n.Master), "isFolder": s.fetched(0),
				"subnet": n.CIDR.Addr(), "mask": strconv.Itoa(n.CIDR.Bits()), "description": orNull(n.Description), "vlanId": nil,
			})
		}
	}
	return s.found(items, "subnets")
}

func (s *Server) subnetIndex(id int) int {
	return slices.IndexFunc(s.subnets, func(n Subnet) bool { return n.ID == id })
}

// createSubnet is in strict mode: a subnet lies inside its master, and overlaps none beside it.
func (s *Server) createSubnet(given values) object {
	if refused := given.refuseOthers("subnet", "mask", "sectionId", "masterSubnetId", "description"); refused != nil {
		return refused
	}
	cidr, err := netip.ParsePrefix(given["subnet"] + "/" + given["mask"])
	n := Subnet{Section: given.number("sectionId"), Master: given.number("masterSubnetId"), CIDR: cidr, Description: given["description"]}
	switch master := s.subnetIndex(n.Master); {
	case err != nil || cidr != cidr.Masked() || n.Section < 1 || n.Section > len(s.sections):
		return failure(http.StatusBadRequest, "Invalid subnet or section")
	case n.Master != 0 && (master < 0 || !s.subnets[master].CIDR.Contains(cidr.Addr()) || s.subnets[master].CIDR.Bits() >= cidr.Bits()):
		return failure(http.StatusConflict, "The subnet is outside its master")
	case slices.ContainsFunc(s.subnets, func(o Subnet) bool { return o.Section == n.Section && o.Master == n.Master && o.CIDR.Overlaps(cidr) }):
		return failure(http.StatusConflict, "Subnet "+cidr.String()+" overlaps another")
	}
	n.ID = s.nextID()
	s.subnets = append(s.subnets, n)
	return created(n.ID)
}

func (s *Server) onSubnet(call string, id int, given values) object {
	i := s.subnetIndex(id)
	if i < 0 {
		return failure(http.StatusNotFound, "Invalid subnet Id")
	}
	switch call {
	case "GET subnets/ID/addresses":
		return s.listAddresses(id)
	case "GET subnets/ID/slaves":
		return s.listSubnets(func(n Subnet) bool { return n.Master == id })
	case "PATCH subnets/ID":
		if refused := given.refuseOthers("description"); refused != nil {
			return refused
		}
		s.subnets[i].Description = given["description"]
		return success(http.StatusOK, "message", "Subnet updated")
	case "DELETE subnets/ID":
		s.deleteSubnet(id)
		return success(http.StatusOK, "message", "Subnet deleted")
	default:
		return failure(http.StatusBadRequest, "Invalid request")
	}
}

// deleteSubnet takes all that is in it too, without asking.
func (s *Server) deleteSubnet(id int) {
	for _, n := range slices.Clone(s.subnets) {
		if n.Master == id {
			s.deleteSubnet(n.ID)
		}
	}
	s.addresses = slices.DeleteFunc(s.addresses, func(a Address) bool { return a.Subnet == id })
	s.subnets = slices.DeleteFunc(s.subnets, func(n Subnet) bool { return n.ID == id })
}

func (s *Server) listAddresses(subnet int) object {
	var items []object
	for _, a := range s.addresses {
		if a.Subnet == subnet {
			items = append(items, object{
				"id": s.fetched(a.ID), "subnetId": s.fetched(a.Subnet), "tag": s.fetched(a.Tag),
				"ip": a.IP, "hostname": orNull(a.Hostname), "description": orNull(a.Description), "mac": nil,
			})
		}
	}
	return s.found(items, "addresses")
}

// fill resets a tag that is left out. It returns nil unless it refuses.
func (a *Address) fill(given values, alsoAllowed ...string) object {
	if refused := given.refuseOthers(append(alsoAllowed, "hostname", "description", "tag")...); refused != nil {
		return refused
	}
	if utf8.RuneCountInString(given["description"]) > longestDescription {
		return failure(http.StatusInternalServerError, "Error: SQLSTATE[22001]: the description is too long")
	}
	a.Hostname, a.Description, a.Tag = cmp.Or(given["hostname"], a.Hostname), cmp.Or(given["description"], a.Description), cmp.Or(given.number("tag"), usedTag)
	return nil
}

func (s *Server) createAddress(given values) object {
	ip, _ := netip.ParseAddr(given["ip"])
	a := Address{Subnet: given.number("subnetId"), IP: ip}
	switch i, refused := s.subnetIndex(a.Subnet), a.fill(given, "subnetId", "ip"); {
	case i < 0:
		return failure(http.StatusNotFound, "Invalid subnet Id")
	case slices.ContainsFunc(s.addresses, func(o Address) bool { return o.Subnet == a.Subnet && o.IP == ip }):
		return failure(http.StatusConflict, "IP address already exists")
	case refused != nil:
		return refused
	case !s.subnets[i].CIDR.Contains(ip):
		return failure(http.StatusInternalServerError, given["ip"]+" is outside the subnet")
	}
	a.ID = s.nextID()
	s.addresses = append(s.addresses, a)
	return created(a.ID)
}

func (s *Server) onAddress(method string, id int, given values) object {
	switch i := slices.IndexFunc(s.addresses, func(a Address) bool { return a.ID == id }); {
	case i < 0:
		return failure(http.StatusNotFound, "Address does not exist")
	case method == http.MethodDelete:
		s.addresses = slices.Delete(s.addresses, i, i+1)
		return success(http.StatusOK, "message", "Address deleted")
	case method == http.MethodPatch:
		if refused := s.addresses[i].fill(given); refused != nil {
			return refused
		}
		return success(http.StatusOK, "message", "Address updated")
	default:
		return failure(http.StatusBadRequest, "Invalid request")
	}
}
