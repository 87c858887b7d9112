package controller

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorCodes lists every ErrorCode in a reply, outermost first.
func errorCodes(v reflect.Value) (codes []int16) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		if code := v.FieldByName("ErrorCode"); code.IsValid() {
			codes = append(codes, int16(code.Int()))
		}
		for i := range v.NumField() {
			codes = append(codes, errorCodes(v.Field(i))...)
		}
	case reflect.Slice:
		for i := range v.Len() {
			codes = append(codes, errorCodes(v.Index(i))...)
		}
	}
	return codes
}

func firstError(response kmsg.Response) *kerr.Error {
	for _, code := range errorCodes(reflect.ValueOf(response)) {
		if code != 0 {
			return kerr.TypedErrorForCode(code)
		}
	}
	return nil
}
