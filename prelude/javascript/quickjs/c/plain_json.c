// JSON.stringify for plain data, read straight from shapes. It runs no code of the program's, so where it meets
// anything else it can give up, and QuickJS's own starts again.

#define PLAIN_DEPTH 32

typedef struct PlainWriter {
    StringBuffer text;
    JSObject *object_prototype, *array_prototype;
    JSObject *open[PLAIN_DEPTH];
} PlainWriter;

static bool has_to_json(JSObject *object)
{
    JSProperty *property;
    return find_own_property(&property, object, JS_ATOM_toJSON);
}

static void write_quoted(StringBuffer *text, JSValueConst value)
{
    if (JS_VALUE_GET_TAG(value) == JS_TAG_STRING && !JS_VALUE_GET_STRING(value)->is_wide_char) {
        JSString *string = JS_VALUE_GET_STRING(value);
        const uint8_t *bytes = str8(string);
        uint32_t plain = 0;
        while (plain < string->len && bytes[plain] >= ' ' && bytes[plain] != '"' && bytes[plain] != '\\')
            plain++;
        if (plain == string->len) {
            string_buffer_putc8(text, '"');
            string_buffer_write8(text, bytes, plain);
            string_buffer_putc8(text, '"');
            return;
        }
    }
    JSValue quoted = JS_ToQuotedString(text->ctx, value);
    if (JS_IsException(quoted))
        string_buffer_set_error(text);
    else
        string_buffer_concat_value_free(text, quoted);
}

static bool write_plain(PlainWriter *writer, JSValueConst value, int depth);

static bool write_items(PlainWriter *writer, JSObject *array, int depth)
{
    // An array whose length was raised has holes at its end.
    if (!array->fast_array || array->prop[0].u.value != js_int32(array->u.array.count))
        return false;
    string_buffer_putc8(&writer->text, '[');
    for (uint32_t index = 0; index < array->u.array.count; index++) {
        JSValueConst item = array->u.array.u.values[index];
        if (index > 0)
            string_buffer_putc8(&writer->text, ',');
        if (!write_plain(writer, JS_IsUndefined(item) ? JS_NULL : item, depth))
            return false;
    }
    string_buffer_putc8(&writer->text, ']');
    return true;
}

static bool write_members(PlainWriter *writer, JSObject *object, int depth)
{
    JSContext *ctx = writer->text.ctx;
    bool is_first = true;
    string_buffer_putc8(&writer->text, '{');
    for (int position = 0; position < object->shape->prop_count; position++) {
        JSShapeProperty member = get_shape_prop(object->shape)[position];
        JSValueConst value = object->prop[position].u.value;
        uint32_t index;
        if (member.atom == JS_ATOM_NULL)
            continue;
        // Keys that are indices come first, whenever they were added.
        if ((member.flags & (JS_PROP_TMASK | JS_PROP_ENUMERABLE)) != JS_PROP_ENUMERABLE ||
            JS_AtomIsArrayIndex(ctx, &index, member.atom))
            return false;
        JSAtomStruct *name = ctx->rt->atom_array[member.atom];
        if (name->atom_type != JS_ATOM_TYPE_STRING || JS_IsUndefined(value))
            continue;
        if (!is_first)
            string_buffer_putc8(&writer->text, ',');
        is_first = false;
        write_quoted(&writer->text, JS_MKPTR(JS_TAG_STRING, name));
        string_buffer_putc8(&writer->text, ':');
        if (!write_plain(writer, value, depth))
            return false;
    }
    string_buffer_putc8(&writer->text, '}');
    return true;
}

static bool write_object(PlainWriter *writer, JSObject *object, int depth)
{
    if (depth == PLAIN_DEPTH || has_to_json(object))
        return false;
    for (int outer = 0; outer < depth; outer++)
        if (writer->open[outer] == object)
            return false;
    writer->open[depth] = object;
    JSObject *prototype = object->shape->proto;
    if (object->class_id == JS_CLASS_ARRAY)
        return prototype == writer->array_prototype && write_items(writer, object, depth + 1);
    return object->class_id == JS_CLASS_OBJECT && (!prototype || prototype == writer->object_prototype) &&
        write_members(writer, object, depth + 1);
}

static bool write_plain(PlainWriter *writer, JSValueConst value, int depth)
{
    StringBuffer *text = &writer->text;
    char digits[16];
    if (text->error_status)
        return false;
    switch (JS_VALUE_GET_NORM_TAG(value)) {
    case JS_TAG_OBJECT:
        return write_object(writer, JS_VALUE_GET_OBJ(value), depth);
    case JS_TAG_STRING:
    case JS_TAG_STRING_ROPE:
        write_quoted(text, value);
        return true;
    case JS_TAG_INT:
        string_buffer_write8(text, (uint8_t *)digits, i32toa(digits, JS_VALUE_GET_INT(value)));
        return true;
    case JS_TAG_FLOAT64:
        string_buffer_concat_value(text, isfinite(JS_VALUE_GET_FLOAT64(value)) ? value : JS_NULL);
        return true;
    case JS_TAG_BOOL:
    case JS_TAG_NULL:
        string_buffer_concat_value(text, value);
        return true;
    default:
        return false;
    }
}

// The text, an exception, or `undefined` if the value is not plain.
JSValue belljar_plain_json(JSContext *ctx, JSValueConst value)
{
    PlainWriter writer;
    writer.object_prototype = JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_OBJECT]);
    writer.array_prototype = JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_ARRAY]);
    if (has_to_json(writer.object_prototype) || has_to_json(writer.array_prototype) ||
        writer.array_prototype->shape->proto != writer.object_prototype)
        return JS_UNDEFINED;
    string_buffer_init(ctx, &writer.text, 100);
    if (write_plain(&writer, value, 0) || writer.text.error_status)
        return string_buffer_end(&writer.text);
    string_buffer_free(&writer.text);
    return JS_UNDEFINED;
}
