(class_declaration name: (_) @name body: (_) @body) @definition.class
(record_declaration name: (_) @name body: (_) @body) @definition.class
(interface_declaration name: (_) @name body: (_) @body) @definition.type
(enum_declaration name: (_) @name body: (_) @body) @definition.type
(annotation_type_declaration name: (_) @name body: (_) @body) @definition.type
(method_declaration name: (_) @name body: (_)? @body) @definition.method
(constructor_declaration name: (_) @name body: (_) @body) @definition.method
(field_declaration (modifiers "static") declarator: (variable_declarator name: (_) @name)) @definition.constant

(method_invocation name: (_) @reference)
(object_creation_expression type: [(type_identifier) @reference (generic_type (type_identifier) @reference)])
(superclass (type_identifier) @reference)
(type_list (type_identifier) @reference)

(import_declaration (scoped_identifier) @import)
