package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/services/netboot"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// finding is one line of validate --json.
type finding struct {
	Level string `json:"level"`
	diag.Location
	Message string `json:"message"`
}

func newValidateCommand() *cobra.Command {
	var options lang.Options
	var asJSON bool
	command := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check the syntax of manifests and templates, or of folders of them, and rules and policy files",
		Long: `Check .pp, .epp and .erb files, and those in folders. A .yaml or .yml file that is given by name
is checked as netboot's policy if it has "installers" or "machines", and otherwise as a rules file.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := codeFiles(args)
			if err != nil {
				return err
			}
			findings := []finding{}
			broken := 0
			for _, file := range files {
				warnings, err := validateFile(file, options)
				for _, warning := range warnings {
					location := diag.Location{File: warning.File, Line: warning.Line}
					findings = append(findings, finding{Level: "warning", Location: location, Message: warning.Text})
					if !asJSON {
						fmt.Fprintln(cmd.ErrOrStderr(), warning)
					}
				}
				if err == nil {
					continue
				}
				findings = append(findings, findingsOf(file, err)...)
				broken++
				if !asJSON {
					fmt.Fprint(cmd.ErrOrStderr(), diag.Render(err))
				}
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(findings)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "%d checked, %d with errors\n", len(files), broken)
			}
			if err == nil && broken > 0 {
				return exitStatus(1)
			}
			return err
		},
	}
	command.Flags().BoolVar(&options.LegacySyntax, "legacy-syntax", false, "accept node inheritance and hyphens in class names")
	command.Flags().BoolVar(&asJSON, "json", false, "list the errors and warnings as JSON")
	return command
}

func validateFile(file string, options lang.Options) ([]lang.Message, error) {
	if extension := strings.ToLower(filepath.Ext(file)); extension == ".yaml" || extension == ".yml" {
		if netboot.IsPolicy(file) {
			return nil, netboot.CheckPolicy(file)
		}
		return nil, reporter.CheckRules(file)
	}
	return lang.Validate(file, options)
}

func findingsOf(file string, err error) []finding {
	var findings []finding
	for _, part := range diag.Split(err) {
		if located, ok := errors.AsType[*diag.Error](part); ok {
			findings = append(findings, finding{Level: "error", Location: located.Location, Message: located.Message})
		} else {
			findings = append(findings, finding{Level: "error", Location: diag.Location{File: file}, Message: part.Error()})
		}
	}
	return findings
}

// codeFiles replaces each folder by the code below it, leaving out hidden folders.
func codeFiles(paths []string) ([]string, error) {
	var files []string
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, root)
			continue
		}
		// The separator makes the walk enter a folder that is a link.
		root += string(filepath.Separator)
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch extension := filepath.Ext(path); {
			case err != nil:
				return err
			case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir() && (extension == ".pp" || extension == ".epp" || extension == ".erb"):
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
