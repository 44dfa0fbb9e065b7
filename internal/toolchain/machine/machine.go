// Package machine reads the code of a Go executable. It goes by the runtime's own table of functions, which stripping leaves in.
package machine

import (
	"debug/gosym"
	"fmt"
	"io"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
)

// Binary is an executable. Addresses are those that it was linked at.
type Binary struct {
	Path string
	image
	table *gosym.Table
}

// Open reads an ELF, Mach-O or PE file.
func Open(path string) (b *Binary, err error) {
	notGo := fault.New("%s is not a Go executable, or is damaged", path).Try("give the binary that was profiled")
	defer func() {
		if recover() != nil { // the debug packages trust their input
			b, err = nil, notGo
		}
	}()
	b = &Binary{Path: path}
	if b.image, err = load(path); err != nil {
		return nil, err
	}
	if b.table, err = gosym.NewTable(nil, gosym.NewLineTable(b.lines, b.goText)); err != nil || len(b.table.Funcs) == 0 {
		return nil, notGo
	}
	if b.arch != "amd64" && b.arch != "arm64" {
		return nil, fault.New("%s is for %s, and whet disassembles only amd64 and arm64", path, b.arch).Try("`whet list` shows cost by line")
	}
	return b, nil
}

// Shifts returns the amounts that may have to be added to a mapping's addresses to get the binary's.
// A position-independent executable is loaded somewhere else each time.
func (b *Binary) Shifts(m stack.Mapping) []uint64 {
	shifts := []uint64{0}
	for _, base := range b.bases {
		shifts = append(shifts, base+m.Offset-m.Start)
	}
	return shifts
}

// Function is a function's code.
type Function struct {
	Name       string
	Entry, End uint64
}

// At returns the function that holds an address, and the line, which may be an inlined call's.
func (b *Binary) At(address uint64) (fn Function, file string, line int) {
	file, line, f := b.table.PCToLine(address)
	if f == nil {
		return Function{}, "", 0
	}
	return Function{f.Name, f.Entry, f.End}, file, line
}

// Instruction is one instruction, in the syntax of Go's assembler.
type Instruction struct {
	Address, Size uint64
	Text, File    string
	Line          int
}

// Disassemble decodes a function, without the padding after it.
func (b *Binary) Disassemble(fn Function) (list []Instruction) {
	if fn.Entry < b.textStart || fn.End < fn.Entry || fn.End-b.textStart > uint64(len(b.text)) {
		return nil
	}
	symbol := func(address uint64) (string, uint64) {
		if f := b.table.PCToFunc(address); f != nil && f.Entry == address && address != fn.Entry {
			return f.Name, f.Entry
		}
		return "", 0
	}
	for at := fn.Entry; at < fn.End; {
		code := b.text[at-b.textStart : fn.End-b.textStart]
		in := Instruction{Address: at, Size: 1, Text: fmt.Sprintf("BYTE $%#02x", code[0])}
		if b.arch == "arm64" {
			in.Size, in.Text = 4, fmt.Sprintf("WORD %x", code[:min(4, len(code))])
			if decoded, err := arm64asm.Decode(code); err == nil {
				in.Text = arm64asm.GoSyntax(decoded, at, symbol, textReader{b})
			}
		} else if decoded, err := x86asm.Decode(code, 64); err == nil && decoded.Len > 0 && decoded.Op != 0 {
			in.Size, in.Text = uint64(decoded.Len), x86asm.GoSyntax(decoded, at, symbol)
		}
		_, in.File, in.Line = b.At(at)
		if in.Line > 0 {
			list = append(list, in)
		}
		at += in.Size
	}
	return list
}

// textReader reads code by address, for the constants that arm64 keeps among it.
type textReader struct{ *Binary }

func (r textReader) ReadAt(p []byte, address int64) (int, error) {
	if offset := uint64(address) - r.textStart; offset < uint64(len(r.text)) && copy(p, r.text[offset:]) == len(p) {
		return len(p), nil
	}
	return 0, io.EOF
}
