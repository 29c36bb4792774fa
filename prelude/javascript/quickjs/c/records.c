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
    size_t bytes = max_uint32(sizeof(JSObject), offsetof(JSObject, u) + sizeof(JSProperty) * shape->prop_size);
    js_trigger_gc(ctx->rt, bytes);
    JSObject *object = js_malloc(ctx, bytes);
    if (!object)
        abort();
    *object = (JSObject){.class_id = JS_CLASS_OBJECT, .extensible = true, .shape = js_dup_shape(shape)};
    object->prop = (JSProperty *)&object->u;
    for (int index = 0; index < shape->prop_count; index++)
        object->prop[index].u.value = values[index];
    JS_REF_COUNT(object) = 1;
    add_gc_object(ctx->rt, &object->header, JS_GC_OBJ_TYPE_JS_OBJECT);
    return JS_MKPTR(JS_TAG_OBJECT, object);
}

JSValue belljar_new_ascii(JSContext *ctx, const char *text, size_t length)
{
    return length == 0 ? js_empty_string(ctx->rt) : js_new_string8_len(ctx, text, length);
}
