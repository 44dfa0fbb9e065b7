package guard

import "whet.example/whet/internal/toolchain/patch"

// These refuse the network and other processes with an ordinary error, and note what was asked.
// Replayed connections are answered before they come here.
func init() {
	inserts := []patch.Insert{
		confined("Dialer.DialContext", `return nil, whetRefuse("dial", $2, $3)`),
		confined("ListenConfig.Listen", `return nil, whetRefuse("listen", $2, $3)`),
		confined("ListenConfig.ListenPacket", `return nil, whetRefuse("listen", $2, $3)`),
		// All other ways to dial or listen end here.
		confined("socket", `return nil, whetRefuseSocket($2, $7, $8)`),
		confined("conn.Write", `if $0.ok() { hook.Output("a "+$0.fd.net+" connection", $1); return len($1), nil }`),
		confined("conn.Read", `if $0.ok() { return 0, whetRefuse("read", $0.fd.net, "connection") }`),
		confined("conn.Close", `if $0.ok() { return nil }`),
		confined("netFD.accept", `hook.Request(true, "accept a connection"); return nil, whetRefused`),
		confined("Resolver.lookupIPAddr", `if !whetIsAddress($3) { return nil, whetRefuseLookup("address", $3) }`),
		confined("Resolver.lookupHost", `return nil, whetRefuseLookup("address", $2)`),
		confined("Resolver.lookupSRV", `return "", nil, whetRefuseLookup("SRV", $2+"."+$3+"."+$4)`),
		confined("Resolver.lookupCNAME", `return "", whetRefuseLookup("CNAME", $2)`),
		confined("Resolver.lookupAddr", `return nil, whetRefuseLookup("name", $2)`),
		confined("Resolver.lookupMX", `return nil, whetRefuseLookup("MX", $2)`),
		confined("Resolver.lookupNS", `return nil, whetRefuseLookup("NS", $2)`),
		confined("Resolver.lookupTXT", `return nil, whetRefuseLookup("TXT", $2)`),
		// The C library may ask a directory service.
		confined("Resolver.lookupPort", `return lookupPortMap($2, $3)`),
	}
	patches = append(patches,
		patch.Package{Path: "net", Inserts: inserts, Files: map[string]string{"whet.go": `package net

import (
	"net/netip"
	"syscall"
	"whetproof/hook"
)

var whetRefused error = syscall.EPERM

func whetRefuse(op, network, address string) error {
	hook.Request(op == "listen", op, network, address)
	return &OpError{Op: op, Net: network, Err: whetRefused}
}

func whetRefuseSocket(network string, local, remote sockaddr) error {
	if remote != nil {
		hook.Request(false, "dial", network, remote)
	} else {
		hook.Request(true, "listen", network, local)
	}
	return whetRefused
}

func whetRefuseLookup(kind, name string) error {
	hook.Request(false, "look up the", kind, "of", name)
	return &DNSError{Err: errNoSuchHost.Error(), Name: name, IsNotFound: true}
}

func whetIsAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
`}},
		patch.Package{Path: "os", Inserts: []patch.Insert{
			{Func: "StartProcess", Code: `if hook.Confined() || hook.Noting() { hook.Request(true, "run", whetQuote($2)) }`},
			confined("StartProcess", `return nil, whetPathError("fork/exec", $1, whetRefused)`),
			confined("FindProcess", `hook.Request(false, "find the process", $1); return newPIDProcess($1), nil`),
			confined("Process.Signal", `hook.Request(true, "send a process the signal", $1); return whetRefused`),
			confined("Process.Kill", `return $0.Signal(Kill)`),
			confined("Process.Wait", `hook.Request(false, "wait for a process"); return nil, NewSyscallError("wait", whetRefused)`),
			confined("Getpid", `return hook.Pid`),
		}, Files: map[string]string{"whet_process.go": `package os

import "syscall"

var whetRefused error = syscall.EPERM

// whetQuote keeps the words of a command apart.
func whetQuote(words []string) (quoted string) {
	for i, word := range words {
		if i > 0 {
			quoted += " "
		}
		quoted += "'" + word + "'"
	}
	return quoted
}
`}},
	)
}
