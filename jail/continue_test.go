package jail_test

import (
	"strings"
	"testing"
)

func TestContinueWithoutAReviewIsRefused(t *testing.T) {
	cmd := shell(t.Context(), t, "true")
	cmd.Continue = "20260101"
	if err := cmd.Run(); err == nil || !strings.Contains(err.Error(), "only a review") {
		t.Errorf("got %v", err)
	}
}
