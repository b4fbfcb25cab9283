//go:build programs

package test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"cordon/internal/workspace/dotenv"
)

func TestProgramDotenvLoaders(t *testing.T) {
	modules := os.Getenv("LOADERS") + "/node_modules"
	w := newRepository(t).needing("node", "python3").withFlags("--read", modules)
	w.symlink(modules, w.project+"/node_modules")
	for name, text := range map[string]string{
		".env":           "VITE_KEY=" + secret + "\n",
		"vite.config.js": `export default { cacheDir: "/tmp/vite" }`,
		"package.json":   `{"type": "module"}`,
		"index.html":     `<script type="module" src="/main.js"></script>`,
		"main.js":        `console.log("key:" + (import.meta.env.VITE_KEY ?? "default"))`,
		"main.test.js":   `import { test } from "vitest"; test("loads", () => import("./main.js"))`,
	} {
		w.write(w.project+"/"+name, text)
	}
	for _, script := range []string{
		"node_modules/.bin/vite build --configLoader native && cat dist/assets/*.js",
		"node_modules/.bin/vitest run --configLoader native",
		`/usr/bin/python3 -c 'import dotenv, os; dotenv.load_dotenv(); print("key:" + os.getenv("VITE_KEY", "default"))'`,
	} {
		w.sh(script).succeeds().shows("key:default").omits(secret)
		w.withFlags("--expose", ".env").sh(script).succeeds().shows("key:" + secret)
	}
}

// Gemini CLI has the first of these loaders, and aider the second.
func TestProgramDotenvSteeringMissesNothingThatALoaderSets(t *testing.T) {
	pieces := []string{
		"PATH", "PATH", "PATH=", "A=", "export ", "=", ":", " ", "\t", "\n", "\n", "\r", "\u2028", "\ufeff", "\u00a0", "\v", `"`, "'", "`", `\`, "#", "x",
	}
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 30_000)
	for i := range texts {
		for range 2 + random.IntN(9) {
			texts[i] += pieces[random.IntN(len(pieces))]
		}
	}
	input, err := json.Marshal(texts)
	must(t, err)
	w := newWorld(t).needing("node", "python3").withEnv("NODE_PATH=" + os.Getenv("LOADERS") + "/node_modules")
	w.write(w.project+"/texts.json", string(input))
	for _, script := range []string{
		`node -p 'JSON.stringify(require("./texts.json").map(t => require("dotenv").parse(t).PATH?.trim() ?? ""))'`,
		`/usr/bin/python3 -c 'import dotenv, io, json
print(json.dumps([(dotenv.dotenv_values(stream=io.StringIO(t, None)).get("PATH") or "").strip() for t in json.load(open("texts.json"))]))' 2>/dev/null`,
	} {
		var values []string
		must(t, json.Unmarshal([]byte(w.bare(script).succeeds().stdout), &values))
		if slices.Max(values) == "" {
			t.Errorf("nothing is set by %s", script)
		}
		for i, value := range values {
			if value != "" && len(dotenv.Steering([]byte(texts[i]))) == 0 {
				t.Errorf("%.8s sets PATH to %q, unnoticed, in %q", script, value, texts[i])
			}
		}
	}
}
