//go:build !amd64

package main

import "errors"

func i386Getpid() error { return errors.ErrUnsupported }
