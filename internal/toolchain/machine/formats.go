package machine

import (
	"bytes"
	"cmp"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"os"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// image is what each format of executable gives.
type image struct {
	arch      string
	text      []byte
	textStart uint64
	goText    uint64 // where Go's code starts, which is later if C code comes first
	lines     []byte // the runtime's table
	// bases are the addresses at which the file's first byte would be, for each segment of code.
	bases []uint64
}

func load(path string) (image, error) {
	f, err := os.Open(path)
	if err != nil {
		return image{}, fault.New("cannot read the binary: %v", err).Try("check its name")
	}
	defer func() { _ = f.Close() }()
	// A section that cannot be read stays empty, and Open refuses the file for that.
	if e, err := elf.NewFile(f); err == nil {
		return loadELF(e), nil
	} else if m, err := macho.NewFile(f); err == nil {
		return loadMachO(m), nil
	} else if p, err := pe.NewFile(f); err == nil {
		return loadPE(p), nil
	}
	return image{}, nil
}

// findLines looks for the runtime's table by its header, where it has no section of its own.
func findLines(data []byte) []byte {
	for _, header := range []string{"\xf1\xff\xff\xff\x00\x00\x01\x08", "\xf1\xff\xff\xff\x00\x00\x04\x08"} {
		if at := bytes.Index(data, []byte(header)); at >= 0 {
			return data[at:]
		}
	}
	return nil
}

func loadELF(f *elf.File) (im image) {
	im.arch = cmp.Or(map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[f.Machine], f.Machine.String())
	for _, s := range f.Sections {
		switch {
		case s.Name == ".text":
			im.text, _ = s.Data()
			im.textStart, im.goText = s.Addr, s.Addr
		case strings.HasSuffix(s.Name, ".gopclntab"):
			im.lines, _ = s.Data()
		case s.Name == ".data.rel.ro" && im.lines == nil:
			data, _ := s.Data()
			im.lines = findLines(data)
		}
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			im.bases = append(im.bases, p.Vaddr-p.Off)
		}
	}
	// Up to Go 1.25 the table says where Go's code starts. Since then, the module's data does.
	for _, place := range []struct {
		data   []byte
		offset int
	}{{im.lines, 24}, {sectionData(f, ".go.module"), 176}} {
		if len(place.data) >= place.offset+8 {
			if start := binary.LittleEndian.Uint64(place.data[place.offset:]); start-im.textStart < uint64(len(im.text)) {
				im.goText = start
			}
		}
	}
	symbols, _ := f.Symbols() // a stripped file has none
	for _, s := range symbols {
		if s.Name == "runtime.text" {
			im.goText = s.Value
		}
	}
	return im
}

func sectionData(f *elf.File, name string) (data []byte) {
	if s := f.Section(name); s != nil {
		data, _ = s.Data()
	}
	return data
}

func loadMachO(f *macho.File) (im image) {
	im.arch = cmp.Or(map[macho.Cpu]string{macho.CpuAmd64: "amd64", macho.CpuArm64: "arm64"}[f.Cpu], f.Cpu.String())
	if text, lines := f.Section("__text"), f.Section("__gopclntab"); text != nil && lines != nil {
		im.text, _ = text.Data()
		im.lines, _ = lines.Data()
		im.textStart, im.goText, im.bases = text.Addr, text.Addr, []uint64{text.Addr - uint64(text.Offset)}
	}
	if f.Symtab != nil {
		for _, s := range f.Symtab.Syms {
			if strings.TrimPrefix(s.Name, "_") == "runtime.text" {
				im.goText = s.Value
			}
		}
	}
	return im
}

func loadPE(f *pe.File) (im image) {
	im.arch = cmp.Or(map[uint16]string{pe.IMAGE_FILE_MACHINE_AMD64: "amd64", pe.IMAGE_FILE_MACHINE_ARM64: "arm64"}[f.Machine], "another processor")
	header, is64 := f.OptionalHeader.(*pe.OptionalHeader64)
	if text, constants := f.Section(".text"), f.Section(".rdata"); is64 && text != nil && constants != nil {
		data, _ := constants.Data()
		im.text, _ = text.Data()
		im.lines, im.textStart, im.bases = findLines(data), header.ImageBase+uint64(text.VirtualAddress), []uint64{header.ImageBase}
		im.goText = im.textStart
	}
	for _, s := range f.Symbols {
		if s.Name == "runtime.text" {
			im.goText = im.textStart + uint64(s.Value)
		}
	}
	return im
}
