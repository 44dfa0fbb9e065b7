package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/skill"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
)

func (a *app) skillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "skill",
		Short:   "Print or install the Agent Skill that teaches a coding agent to use whet",
		Example: "  whet skill            print SKILL.md\n  whet skill install    install it in this project",
		Args:    subcommandsOnly,
		RunE: func(*cobra.Command, []string) error {
			a.show(func(p *term.Printer) { p.Line("%s", strings.TrimSuffix(skill.Text, "\n")) })
			return a.emit(map[string]any{"schema": result.Schema, "skill": skill.Text})
		},
	}
	var forUser, force bool
	install := &cobra.Command{
		Use:   "install [FOLDER]",
		Short: "Install the skill",
		Long: `Writes whet/SKILL.md into FOLDER, which is an agent's folder of skills. With none, it writes it into
.claude/skills and .agents/skills here, which the common agents read.`,
		Example: "  whet skill install\n  whet skill install --user\n  whet skill install .github/skills",
		Args:    atMost(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.installSkill(args, forUser, force) },
	}
	install.Flags().BoolVar(&forUser, "user", false, "install it in your home folder, for all your projects")
	install.Flags().BoolVar(&force, "force", false, "replace a skill that has another text")
	cmd.AddCommand(install)
	return cmd
}

func (a *app) installSkill(named []string, forUser, force bool) error {
	if forUser && len(named) > 0 {
		return fault.New("--user does not go with a folder").Try("give one of them")
	}
	base, err := a.session.WorkDir()
	if forUser {
		base, err = os.UserHomeDir()
	}
	if err != nil {
		return err
	}
	if len(named) == 0 {
		named = skill.Folders
	}
	var folders []string
	for _, folder := range named {
		folders = append(folders, fspath.Resolve(base, filepath.FromSlash(folder)))
	}
	paths, err := skill.Install(folders, force)
	if err != nil {
		return err
	}
	a.show(func(p *term.Printer) { p.Line("Installed the skill:\n  %s", strings.Join(paths, "\n  ")) })
	return a.emit(map[string]any{"schema": result.Schema, "installed": paths})
}
