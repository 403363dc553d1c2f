"""Faster R-CNN, Fast R-CNN and YOLOv2. Nothing here is fetal."""
