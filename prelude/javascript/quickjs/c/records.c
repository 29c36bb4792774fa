// For the guest's JSON reader: objects that are made whole, and strings that need no decoding.

// A reference to the shape of an object that was just given `count` properties. Null if it can't be shared, or if two
// of them had one name.
JSShape *belljar_shape_of(JSValueConst object, int count)
{
    JSShape *shape = JS_VALUE_GET_OBJ(object)->shape;
    return shape->is_hashed && shape->prop_count == count ? js_dup_shape(shape) : NULL;
}

void belljar_free_shape(JSContext *ctx, JSShape *shape)
{
    js_free_shape(ctx->rt, shape);
}

// Takes over `values`, one for each property.
JSValue belljar_new_record(JSContext *ctx, JSShape *shape, JSValue *values)
{
    static_assert(sizeof(JSProperty) == sizeof(JSValue), "a data property is its value");
    return JS_NewObjectFromShape(ctx, js_dup_shape(shape), JS_CLASS_OBJECT, (JSProperty *)values);
}

JSValue belljar_new_ascii(JSContext *ctx, const char *text, size_t length)
{
    return length == 0 ? js_empty_string(ctx->rt) : js_new_string8_len(ctx, text, length);
}
