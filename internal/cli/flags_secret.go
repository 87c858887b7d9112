package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/props"
)

// maxSecretFileBytes refuses a file that was named by mistake.
const maxSecretFileBytes = 64 << 10

// secretFile is --password-secret-file.
type secretFile string

func (f *secretFile) add(command *cobra.Command) {
	command.Flags().StringVar((*string)(f), "password-secret-file", "", "`FILE` with the brokers' password.encoder.secret, one to a line; --command-config may hold it instead")
}

// secrets gathers every password.encoder.secret that was given, since brokers may each have their own.
func (f secretFile) secrets(p *props.Props) ([]string, error) {
	candidates := nodeconfig.EncoderSecrets(p)
	if f != "" {
		text, err := f.read()
		if err != nil {
			return nil, fmt.Errorf("--password-secret-file: %w", err)
		}
		candidates = append(candidates, strings.Split(text, "\n")...)
	}
	var secrets []string
	for _, secret := range candidates {
		if secret = strings.TrimSpace(secret); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets, nil
}

func (f secretFile) read() (string, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSecretFileBytes+1))
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && (text == "" || len(data) > maxSecretFileBytes) {
		err = fmt.Errorf("%s is empty or above %d bytes: want only the secret, on one line", f, maxSecretFileBytes)
	}
	return text, err
}
