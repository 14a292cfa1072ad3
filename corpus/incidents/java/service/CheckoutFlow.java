package service;

import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationContextAware;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.GenericApplicationContext;

/**
 * Leak: each instance of a prototype bean adds itself to the listeners of the Spring context.
 * Fix: let one singleton listen, or remove the CartWizard when its checkout ends.
 */
final class CheckoutFlow {
    static Object start() {
        RootBeanDefinition wizard = new RootBeanDefinition(CartWizard.class);
        wizard.setScope(BeanDefinition.SCOPE_PROTOTYPE);
        GenericApplicationContext context = new GenericApplicationContext();
        context.registerBeanDefinition("wizard", wizard);
        context.refresh();
        for (int i = 0; i < 3_000; i++) {
            context.getBean(CartWizard.class).enter(Service.text(i, 8000));
        }
        return context;
    }
}

final class CartWizard implements ApplicationContextAware, ApplicationListener<ApplicationEvent> {
    private String form;
    private boolean stale;

    @Override
    public void setApplicationContext(ApplicationContext context) {
        ((ConfigurableApplicationContext) context).addApplicationListener(this);
    }

    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        stale = true;
    }

    void enter(String fields) {
        form = fields;
        stale = false;
    }
}
