package dotenv

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Steering returns the variables in text that could redirect or reconfigure an agent on the host, or make
// it run code. They are sorted by name, and then by their order in the text.
//
// A Value is only for comparing two versions of a file. It is the rest of the line, followed by a
// digest of the whole text if other lines have a say in it.
func Steering(text []byte) (found []Assignment) {
	const maxFound = 256
	digest := fmt.Sprintf(" (sha256 %x)", sha256.Sum256(text))
	readings := []string{string(text)}
	if slices.Contains(text, 0) {
		// This is how the ASCII in UTF-16 and UTF-32 comes out, in either byte order.
		readings = append(readings, strings.ReplaceAll(string(text), "\x00", ""))
	}
	for _, reading := range readings {
		eachName(reading, func(name, after string) {
			if len(found) == maxFound || !steers(strings.ToUpper(name)) {
				return
			}
			value, whole := looseValue(after)
			// The last one that there is room for stands for all the others.
			if !whole || len(readings) > 1 || len(found) == maxFound-1 && value != "" {
				value += digest
			}
			if value != "" {
				found = append(found, Assignment{name, value})
			}
		})
	}
	slices.SortStableFunc(found, func(a, b Assignment) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// eachName visits each word that some loader could take for a name, with the text from its "=" or ":" on. It
// does not skip quoted values, since loaders differ on where those end.
func eachName(text string, visit func(name, after string)) {
	mayStart := true
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == ' ' || r == '\t':
		case unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || strings.ContainsRune(quotes, r):
			mayStart = true
		case r == '=' || r == '#':
			mayStart = false
		case isFiller(r):
		default:
			size = len(text) - len(strings.TrimLeftFunc(text, isWordRune))
			name := strings.TrimSuffix(text[:size], ":")
			after := strings.TrimLeftFunc(strings.TrimPrefix(text[len(name):], "'"), isFiller)
			if mayStart && (strings.HasPrefix(after, "=") || strings.HasPrefix(after, ":")) {
				visit(name, after)
			}
			mayStart = mayStart && name == "export"
		}
		text = text[size:]
	}
}

// isFiller covers every loader's idea of a space, and byte order marks.
func isFiller(r rune) bool { return r <= ' ' || r > '~' }

func isWordRune(r rune) bool { return !isFiller(r) && !strings.ContainsRune(quotes+"=#", r) }

// looseValue takes the text from a "=" or ":" on. whole is false if the value may depend on other lines.
func looseValue(after string) (value string, whole bool) {
	value = after[1:]
	if end := strings.IndexAny(value, "\r\n"); end >= 0 {
		value = value[:end]
	}
	value = strings.Trim(value, " \t")
	start := strings.TrimLeftFunc(value, isFiller)
	switch {
	case value == `""` || value == "''":
		return "", true
	case start == "":
		// Node's dotenv and Bun look for the value on the next lines, if it is quoted or follows a colon.
		next := strings.TrimLeftFunc(after[1:], isFiller)
		return value, next == "" || after[0] == '=' && !strings.Contains(quotes, next[:1])
	case strings.Contains(quotes, start[:1]):
		return value, closingQuote(start) == len(start)-1 && len(start) > 1 && !strings.ContainsAny(start, `$\`)
	}
	return value, !strings.Contains(value, "$")
}

// These are lists of patterns, in which a star stands for any start or end.
const (
	// credentials do not say where a request goes, or what runs.
	credentials = `*_KEY *_KEY_ID *_TOKEN *_SECRET *_PASSWORD`
	// public are what bundlers hand to a web page.
	public = `NEXT_PUBLIC_* NUXT_* VITE_* REACT_APP_* EXPO_PUBLIC_* PUBLIC_* VUE_APP_* GATSBY_*`

	agents = `AIDER_* CLAUDE* CODEX_* COPILOT_* GEMINI_* _GEMINI_* OPENCODE* CODE_ASSIST_* MCP_* LITELLM_*
		SANDBOX SANDBOX_* BUILD_SANDBOX SEATBELT_PROFILE CLOUD_SHELL DEBUG_PORT DEV OAUTH_CALLBACK_* DOTENV_*`
	providers = `ANTHROPIC_* OPENAI_* OPENROUTER_* OLLAMA_* AZURE_API_* AZURE_OPENAI_* AZURE_AUTHORITY_HOST VERTEX* BEDROCK_*
		GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_VERTEX_* GOOGLE_CLOUD_* GOOGLE_APPLICATION_CREDENTIALS GOOGLE_EXTERNAL_ACCOUNT_*
		GCLOUD_PROJECT CLOUDSDK_* GCE_METADATA_* AWS_ENDPOINT_URL* AWS_BEDROCK_* AWS_PROFILE AWS_CONFIG_FILE AWS_CONTAINER_*
		AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_* AWS_EC2_METADATA_* GH_* GITHUB_API_URL GITHUB_SERVER_URL GITHUB_COPILOT_*
		HF_ENDPOINT HF_HOME TIKTOKEN_* *_API_BASE DEEPSEEK_* GROQ_* MISTRAL_* XAI_* COHERE_* LM_STUDIO_*`
	telemetry = `OTEL_* OTLP_* LANGFUSE_* LANGSMITH_* HELICONE_*`
	network   = `HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY FTP_PROXY WS_PROXY WSS_PROXY SOCKS_PROXY NO_GRPC_PROXY GRPC_* GLOBAL_AGENT_*
		SSL_CERT_* SSL_VERIFY SSL_CERTIFICATE SSL_SECURITY_LEVEL SSLKEYLOGFILE OPENSSL_* *_CA_BUNDLE CURL_HOME NETRC
		HOSTALIASES LOCALDOMAIN RES_OPTIONS`
	runtimes = `NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS NODE_TLS_* NODE_USE_* NODE_COMPILE_CACHE NODE_V8_COVERAGE NODE_ICU_DATA
		NODE_REDIRECT_WARNINGS NODE_REPL_* BUN_* DENO_* NPM_CONFIG_* PNPM_* YARN_* COREPACK_* PYTHON* PIP_* UV_* VIRTUAL_ENV
		PLAYWRIGHT_* PERL5* PERLLIB RUBYOPT RUBYLIB GEM_* BUNDLE_GEMFILE *JAVA_OPTIONS JAVA_TOOL_OPTIONS JAVA_HOME CLASSPATH
		GOFLAGS GOENV GOROOT GOPROXY GOTOOLCHAIN CARGO_* RUSTC* RUSTUP_* RUSTFLAGS CC CXX MAKEFLAGS MAKEFILES
		DOCKER_HOST DOCKER_CONFIG DOCKER_CONTEXT DOCKER_SOCKET CONTAINER_HOST CONTAINERS_* RIPGREP_CONFIG_PATH`
	system = `LD_* GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH PATH HOME XDG_* TMPDIR TMP TEMP GIT_* SSH_ASKPASS* SSH_AUTH_SOCK
		SUDO_ASKPASS GNUPGHOME EDITOR VISUAL *PAGER BROWSER LESS LESSOPEN LESSCLOSE LESSKEY* VIMINIT EXINIT VIMRUNTIME
		SHELL SHELLOPTS BASHOPTS BASH_* ZDOTDIR FPATH CDPATH PROMPT_COMMAND PS0 PS1 PS4 IFS`
)

// steers takes a name in capitals: Python, npm and curl accept some of these in either case.
func steers(name string) bool {
	return !matches(name, public, credentials) && matches(name, agents, providers, telemetry, network, runtimes, system)
}

func matches(name string, lists ...string) bool {
	for _, list := range lists {
		for pattern := range strings.FieldsSeq(list) {
			start, end, hasStar := strings.Cut(pattern, "*")
			if name == pattern || hasStar && strings.HasPrefix(name, start) && strings.HasSuffix(name, end) {
				return true
			}
		}
	}
	return false
}
