package service;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Leak: the values of a WeakHashMap refer to their keys, so no entry is ever cleared.
 * Fix: drop Geometry.template, or make it a weak reference.
 */
final class PageLayouts {
    static Object start() {
        PageRenderer renderer = new PageRenderer();
        for (int i = 0; i < 6_000; i++) {
            renderer.render(new Template(Service.text(i, 2000)));
        }
        System.gc();
        return renderer;
    }
}

final class Template {
    final String markup;

    Template(String markup) {
        this.markup = markup;
    }
}

final class Geometry {
    final Template template;
    final int[] lineBreaks;

    Geometry(Template template) {
        this.template = template;
        lineBreaks = new int[template.markup.length() / 4];
    }
}

final class PageRenderer {
    private final Map<Template, Geometry> layouts =
        Collections.synchronizedMap(new WeakHashMap<>());

    int render(Template template) {
        return layouts.computeIfAbsent(template, Geometry::new).lineBreaks.length;
    }
}
