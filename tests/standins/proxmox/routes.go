package proxmox

import (
	"slices"
	"strings"
)

type route struct {
	method, path string
	params       schema
	// permit is checked before anything else. Handlers check more as they go.
	permit func(*call) error
	// locks is how many locks the call and its task usually take, for fault injection to choose among.
	locks  int
	handle func(*call) (any, error)
}

const (
	nodePath    = "/nodes/{node}"
	storagePath = nodePath + "/storage/{storage}"
	vmPath      = nodePath + "/qemu/{vmid}"
	ctPath      = nodePath + "/lxc/{vmid}"
)

var (
	storageName = formatted("pve-storage-id")
	poolName    = formatted("pve-poolid")
	nodeName    = formatted("pve-node")
	count       = integer.from(0)
	pathParams  = schema{"node": nodeName, "vmid": vmID, "storage": storageName, "poolid": poolName, "volume": text, "upid": text}
)

func routesOf(version Version) []route {
	routes := slices.Concat(clusterRoutes(), storageRoutes(), vmRoutes(version), containerRoutes())
	for i, r := range routes {
		for name, p := range pathParams {
			if strings.Contains(r.path, "{"+name+"}") {
				routes[i].params = routes[i].params.with(schema{name: p.must()})
			}
		}
	}
	return routes
}

func clusterRoutes() []route {
	poolAdmin := needs("/pool/{poolid}", "Pool.Allocate")
	poolChange := schema{"comment": text, "vms": formatted("pve-vmid-list"), "delete": boolean, "allow-move": boolean}
	memberType := oneOf("qemu lxc storage")
	taskFilter := schema{
		"vmid": vmID, "source": oneOf("archive active all"), "typefilter": text, "userfilter": text,
		"errors": boolean, "since": integer, "start": count, "limit": count,
	}
	return []route{
		{"GET", "/version", nil, nil, 0, (*call).getVersion},
		{"GET", "/access/permissions", schema{"path": text}, nil, 0, (*call).getPermissions},
		{"GET", "/cluster/status", nil, needs("/", "Sys.Audit"), 0, (*call).getClusterStatus},
		{"GET", "/cluster/resources", schema{"type": oneOf("vm storage node sdn")}, nil, 0, (*call).listResources},
		{"GET", "/cluster/nextid", schema{"vmid": vmID}, nil, 0, (*call).getNextID},
		{"GET", "/cluster/tasks", nil, nil, 0, (*call).listClusterTasks},
		{"GET", "/pools", schema{"poolid": poolName, "type": memberType.alongWith("poolid")}, nil, 0, (*call).listPools},
		{"POST", "/pools", schema{"poolid": poolName.must(), "comment": text}, poolAdmin, 1, (*call).createPool},
		{"PUT", "/pools", poolChange.with(schema{"poolid": poolName.must()}), poolAdmin, 1, (*call).updatePool},
		{"GET", "/pools/{poolid}", schema{"type": memberType}, needs("/pool/{poolid}", "Pool.Audit"), 0, (*call).getPool},
		{"PUT", "/pools/{poolid}", poolChange, poolAdmin, 1, (*call).updatePool},
		{"GET", "/nodes", nil, nil, 0, (*call).listNodes},
		{"GET", nodePath + "/status", nil, needs(nodePath, "Sys.Audit"), 0, (*call).getNodeStatus},
		{"GET", nodePath + "/network", schema{"type": oneOf("bridge bond eth vlan OVSBridge any_bridge any_local_bridge")}, nil, 0, (*call).listNetwork},
		{"GET", nodePath + "/tasks", taskFilter, nil, 0, (*call).listTasks},
		{"GET", nodePath + "/tasks/{upid}/status", nil, nil, 0, (*call).getTaskStatus},
		{"GET", nodePath + "/tasks/{upid}/log", schema{"start": count, "limit": count}, nil, 0, (*call).getTaskLog},
	}
}

func storageRoutes() []route {
	const acl = "/storage/{storage}"
	look := needs(acl, "Datastore.Audit", "Datastore.AllocateSpace")
	transfer := schema{
		"content": oneOf("iso vztmpl import").as("pve-storage-content").must(), "filename": text.upTo(255).must(),
		"checksum":           text.alongWith("checksum-algorithm"),
		"checksum-algorithm": oneOf("md5 sha1 sha224 sha256 sha384 sha512").alongWith("checksum"),
	}
	download := transfer.with(schema{"url": matching(`https?://.*`).must(), "verify-certificates": boolean, "compression": text})
	allocate := schema{
		"filename": text.must(), "vmid": vmID.must(), "size": matching(`\d+[MG]?`).must(), "format": oneOf("raw qcow2 vmdk").alongWith("size"),
	}
	filter := schema{"content": formatted("pve-storage-content-list"), "storage": storageName, "enabled": boolean}
	return []route{
		{"GET", "/storage", schema{"type": oneOf(strings.Join(storageTypes, " "))}, nil, 0, (*call).listStorageConfigs},
		{"GET", nodePath + "/storage", filter, nil, 0, (*call).listStorages},
		{"GET", storagePath + "/status", nil, look, 0, (*call).getStorageStatus},
		{"GET", storagePath + "/content", schema{"content": formatted("pve-storage-content"), "vmid": vmID}, look, 0, (*call).listContent},
		{"POST", storagePath + "/content", allocate, needs(acl, "Datastore.AllocateSpace"), 1, (*call).allocateVolume},
		{"GET", storagePath + "/content/{volume}", nil, nil, 0, (*call).getVolume},
		{"DELETE", storagePath + "/content/{volume}", schema{"delay": integer.from(1).to(30)}, nil, 1, (*call).deleteVolume},
		{"POST", storagePath + "/upload", transfer, needs(acl, "Datastore.AllocateTemplate"), 0, (*call).uploadFile},
		{"POST", storagePath + "/download-url", download, (*call).mayDownload, 0, (*call).downloadFile},
	}
}

func vmRoutes(version Version) []route {
	const acl = "/vms/{vmid}"
	audit, power, disks := needs(acl, "VM.Audit"), needs(acl, "VM.PowerMgmt"), needs(acl, "VM.Config.Disk")
	configure := needs(acl, "VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory",
		"VM.Config.Network", "VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	agent := needs(acl, "VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted")
	if version == V8 {
		agent = needs(acl, "VM.Monitor")
	}

	names := formatted("pve-configid-list")
	create := allVMOptions.with(schema{"vmid": vmID.must(), "pool": poolName, "start": boolean, "storage": storageName})
	update := allVMOptions.with(schema{
		"delete": names, "revert": names, "force": boolean.alongWith("delete"), "digest": digest, "skiplock": boolean,
	})
	clone := schema{
		"newid": vmID.must(), "name": formatted("dns-name"), "description": text, "pool": poolName,
		"full": boolean, "storage": storageName, "format": oneOf("raw qcow2 vmdk"), "target": nodeName,
	}
	resize := schema{
		"disk": driveSlot("ide", "sata", "scsi", "virtio").must(), "size": matching(`\+?` + sizeSyntax).must(), "digest": digest, "skiplock": boolean,
	}
	anySlot := driveSlot("ide", "sata", "scsi", "virtio", "unused")
	move := schema{
		"disk": anySlot.must(), "digest": digest, "storage": storageName, "format": oneOf("raw qcow2 vmdk"), "delete": boolean,
		"target-vmid": vmID, "target-disk": anySlot, "target-digest": digest,
	}
	destroy := schema{"purge": boolean, "destroy-unreferenced-disks": boolean, "skiplock": boolean}
	timed := schema{"timeout": count, "skiplock": boolean}
	return []route{
		{"GET", nodePath + "/qemu", schema{"full": boolean}, nil, 0, (*call).listVMs},
		{"POST", nodePath + "/qemu", create, nil, 3, (*call).createVM},
		{"DELETE", vmPath, destroy, needs(acl, "VM.Allocate"), 2, (*call).destroyVM},
		{"POST", vmPath + "/clone", clone, (*call).mayClone, 2, (*call).cloneVM},
		{"POST", vmPath + "/template", nil, needs(acl, "VM.Allocate"), 1, (*call).makeTemplate},
		{"GET", vmPath + "/config", schema{"current": boolean}, audit, 0, (*call).getConfig},
		{"GET", vmPath + "/pending", nil, audit, 0, (*call).getPending},
		{"PUT", vmPath + "/config", update, configure, 1, (*call).updateConfig},
		{"POST", vmPath + "/config", update.with(schema{"background_delay": integer.from(1).to(30)}), configure, 1, (*call).updateConfigInTask},
		{"PUT", vmPath + "/unlink", schema{"idlist": names.must(), "force": boolean}, disks, 1, (*call).unlinkDisks},
		{"PUT", vmPath + "/resize", resize, disks, 1, (*call).resizeDisk},
		{"POST", vmPath + "/move_disk", move, disks, 2, (*call).moveDisk},
		{"GET", vmPath + "/status/current", nil, audit, 0, (*call).getVMStatus},
		{"POST", vmPath + "/status/start", timed, power, 1, (*call).startVM},
		{"POST", vmPath + "/status/stop", timed.with(schema{"overrule-shutdown": boolean}), power, 1, (*call).stopVM},
		{"POST", vmPath + "/status/shutdown", timed.with(schema{"forceStop": boolean}), power, 1, (*call).shutDownVM},
		{"POST", vmPath + "/status/reboot", schema{"timeout": count}, power, 1, (*call).rebootVM},
		{"POST", vmPath + "/status/reset", schema{"skiplock": boolean}, power, 1, (*call).resetVM},
		{"POST", vmPath + "/agent/ping", nil, agent, 0, (*call).pingAgent},
	}
}

func containerRoutes() []route {
	const acl = "/vms/{vmid}"
	audit, power := needs(acl, "VM.Audit"), needs(acl, "VM.PowerMgmt")
	configure := needs(acl, "VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")
	create := allCTOptions.with(schema{
		"vmid": vmID.must(), "ostemplate": text.upTo(255).must(), "ssh-public-keys": text, "pool": poolName, "start": boolean, "storage": storageName,
	})
	update := allCTOptions.with(schema{"delete": formatted("pve-configid-list"), "digest": digest})
	// A root is made with its container, and then only resized.
	delete(update, "rootfs")
	resize := schema{"disk": oneOf("rootfs").must(), "size": matching(`\+?` + sizeSyntax).must(), "digest": digest}
	download := schema{"storage": storageName.must(), "template": text.upTo(255).must()}
	return []route{
		{"GET", nodePath + "/aplinfo", nil, nil, 0, (*call).listAppliances},
		{"POST", nodePath + "/aplinfo", download, needs("/storage/{storage}", "Datastore.AllocateTemplate"), 0, (*call).downloadAppliance},
		{"GET", nodePath + "/lxc", nil, nil, 0, (*call).listVMs},
		{"POST", nodePath + "/lxc", create, nil, 3, (*call).createContainer},
		{"DELETE", ctPath, schema{"purge": boolean, "destroy-unreferenced-disks": boolean, "force": boolean}, needs(acl, "VM.Allocate"), 2, (*call).destroyContainer},
		{"GET", ctPath + "/config", schema{"current": boolean}, audit, 0, (*call).getConfig},
		{"GET", ctPath + "/pending", nil, audit, 0, (*call).getPending},
		{"PUT", ctPath + "/config", update, configure, 1, (*call).updateContainer},
		{"PUT", ctPath + "/resize", resize, needs(acl, "VM.Config.Disk"), 1, (*call).resizeRoot},
		{"GET", ctPath + "/status/current", nil, audit, 0, (*call).getVMStatus},
		{"POST", ctPath + "/status/start", schema{"skiplock": boolean}, power, 1, (*call).startContainer},
		{"POST", ctPath + "/status/stop", schema{"skiplock": boolean}, power, 1, (*call).stopContainer},
		{"POST", ctPath + "/status/shutdown", schema{"timeout": count, "forceStop": boolean}, power, 1, (*call).shutDownContainer},
	}
}
